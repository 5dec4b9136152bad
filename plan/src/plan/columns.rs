//! The columns of a scenario's data.

use faultgauge_workloads::schema::{Declared, Field, Merge, Schema};

use crate::input::{Key, Problem, Words};
use crate::spec::load::Data;

/// `None` for data with the usual keys and values.
pub(super) fn plan(
    key: &Key,
    data: &Data,
    merge: &Merge,
    are_allowed: bool,
) -> Result<Option<Schema>, Problem> {
    let Some(columns) = &data.columns else {
        let further = [
            ("primary_key", data.primary_key.is_some()),
            ("bucket_key", data.bucket_key.is_some()),
            ("partition_key", data.partition_key.is_some()),
            ("update_columns", data.update_columns.is_some()),
            ("aggregate", data.aggregate.is_some()),
        ];
        return match further.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => Err(key.join(field).problem("give the data's `columns` too")),
            None => Ok(None),
        };
    };
    if !are_allowed {
        return Err(key
            .join("columns")
            .problem("this system's driver knows only keys and values: leave this out"));
    }
    let column = |(name, kind): (&String, &String)| {
        let key = key.join("columns").join(name);
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(key.problem("give the column a name"));
        }
        Field::parse(name, kind).map_err(|why| key.problem(why))
    };
    let names = |words: &Option<Words>| words.clone().map(|it| it.0);
    let declared = Declared {
        columns: columns.iter().map(column).collect::<Result<_, _>>()?,
        primary_key: names(&data.primary_key),
        bucket_key: names(&data.bucket_key),
        partition_key: data.partition_key.clone(),
        update_columns: names(&data.update_columns),
        aggregate: data.aggregate.clone().into_iter().flatten().collect(),
        merge: merge.clone(),
        is_log: data.log,
        is_partitioned: data.partitions.is_some(),
    };
    declared
        .schema()
        .map(Some)
        .map_err(|why| key.join(why.field).problem(why))
}

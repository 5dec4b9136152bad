//! A data set as the JSON in which Fluss describes a table.

use serde_json::{Value, json};

use crate::DataSet;
use crate::schema::{Field, Type};

pub fn descriptor(data: &DataSet) -> Value {
    let (table, mut ids) = (data.table(), 0..);
    let names = |places: &[usize]| Vec::from_iter(places.iter().map(|it| &table.columns[*it].name));
    let mut columns = Vec::new();
    for (field, aggregate) in table.columns.iter().zip(&table.aggregates) {
        let mut column =
            json!({"id": ids.next(), "name": field.name, "data_type": data_type(field, &mut ids)});
        if let Some(function) = aggregate {
            column["agg_function"] = json!({"type": function});
        }
        columns.push(column);
    }
    let mut schema = json!({"version": 1, "highest_field_id": ids.start - 1, "columns": columns});
    if !data.log {
        schema["primary_key"] = json!(names(&table.primary_key));
    }
    let mut properties = data.config.clone();
    properties.insert("table.replication.factor".into(), data.replicas.to_string());
    json!({
        "version": 1,
        "schema": schema,
        "partition_key": names(table.partition_key.as_slice()),
        "bucket_key": names(&table.bucket_key),
        "bucket_count": data.buckets,
        "properties": properties,
        "custom_properties": {},
    })
}

/// Columns and the fields of rows are numbered together.
fn data_type(field: &Field, ids: &mut std::ops::RangeFrom<u32>) -> Value {
    let mut json = match &field.kind {
        Type::Int => json!({"type": "INTEGER"}),
        Type::Time { precision } => {
            json!({"type": "TIME_WITHOUT_TIME_ZONE", "precision": precision})
        }
        Type::Timestamp { precision } => {
            json!({"type": "TIMESTAMP_WITHOUT_TIME_ZONE", "precision": precision})
        }
        Type::TimestampLtz { precision } => {
            json!({"type": "TIMESTAMP_WITH_LOCAL_TIME_ZONE", "precision": precision})
        }
        Type::Array { element } => {
            json!({"type": "ARRAY", "element_type": data_type(element, ids)})
        }
        Type::Map { entry } => {
            json!({"type": "MAP", "key_type": data_type(&entry[0], ids), "value_type": data_type(&entry[1], ids)})
        }
        Type::Row { fields } => {
            let field = |it: &Field| json!({"field_id": ids.next(), "name": it.name, "field_type": data_type(it, ids)});
            json!({"type": "ROW", "fields": Vec::from_iter(fields.iter().map(field))})
        }
        // The others differ from Fluss's only by their capitals.
        plain => {
            let mut json = json!(plain);
            json["type"] = json["type"].as_str().map(str::to_ascii_uppercase).into();
            json
        }
    };
    json["nullable"] = field.nullable.into();
    json
}

//! Which znodes are mirrored, and how to read them all in few round trips.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use zookeeper_client::{Client, Error};

use super::mirror::{COORDINATOR, content_of};

/// Well below the 1,000 requests at which a ZooKeeper starts to hold back all of its clients.
pub const IN_FLIGHT: usize = 256;

/// A `*` stands for every child.
const MIRRORED: [&str; 8] = [
    COORDINATOR,
    "/tabletservers/ids/*",
    "/tabletservers/tables/*",
    "/tabletservers/tables/*/buckets/*/leader_isr",
    "/tabletservers/partitions/*",
    "/tabletservers/partitions/*/buckets/*/leader_isr",
    "/metadata/databases/*/tables/*",
    "/metadata/databases/*/tables/*/partitions/*",
];

pub fn is_mirrored(path: &str) -> bool {
    MIRRORED.iter().any(|shape| {
        let mut parts = path.split('/');
        let fits = |own| parts.next().is_some_and(|part| own == "*" || own == part);
        shape.split('/').all(fits) && parts.next().is_none()
    })
}

pub async fn copy_tree(client: &Client) -> Result<BTreeMap<String, Value>, Error> {
    let mut paths = Vec::new();
    for shape in MIRRORED {
        paths.extend(expand(client, shape).await?);
    }
    let fetched = stream::iter(paths).map(|path| fetch(client, path));
    (fetched.buffered(IN_FLIGHT))
        .try_filter_map(async |(path, value)| Ok(value.map(|value| (path, value))))
        .try_collect()
        .await
}

async fn expand(client: &Client, shape: &str) -> Result<Vec<String>, Error> {
    let mut paths = vec![String::new()];
    for part in shape.split('/').skip(1) {
        if part == "*" {
            let listed = stream::iter(paths).map(|path| children(client, path));
            paths = listed.buffered(IN_FLIGHT).try_concat().await?;
        } else {
            paths = paths.iter().map(|path| format!("{path}/{part}")).collect();
        }
    }
    Ok(paths)
}

async fn children(client: &Client, path: String) -> Result<Vec<String>, Error> {
    let names = absent_as_none(client.list_children(&path).await)?.unwrap_or_default();
    Ok(names.iter().map(|name| format!("{path}/{name}")).collect())
}

pub async fn fetch(client: &Client, path: String) -> Result<(String, Option<Value>), Error> {
    let found = absent_as_none(client.get_data(&path).await)?;
    Ok((path, found.map(|(data, _)| content_of(&data))))
}

fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NoNode) => Ok(None),
        other => other.map(Some),
    }
}

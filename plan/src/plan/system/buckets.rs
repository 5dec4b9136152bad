//! Checks what a system file says of the history of buckets.

use super::known;
use crate::input::{Key, Problem};
use crate::spec::system::{Format, JsonBuckets, Replicas, System};
use crate::spec::template;

pub(super) fn check(system: &System) -> Result<(), Problem> {
    let key = Key::new(["buckets", "sources"]);
    for name in &system.buckets.sources {
        let source = known(&key, "source", name, &system.source)?;
        if !source.read.tells_of_buckets() {
            return Err(key.problem(format_args!(
                "`{name}` reads no buckets: give it `read.json.buckets`"
            )));
        }
        if !source.cluster_wide {
            return Err(key.problem(format_args!(
                "servers may disagree about a bucket: give `{name}` `cluster_wide = true`"
            )));
        }
    }
    let key = Key::new(["buckets", "logs"]);
    for name in &system.buckets.logs {
        let log = known(&key, "log pattern", name, &system.log)?;
        let pattern = log.each.as_ref().unwrap_or(&log.pattern);
        let captures = |group| pattern.0.capture_names().any(|own| own == Some(group));
        if !(captures("data") && captures("bucket") && (captures("leader") || captures("isr"))) {
            return Err(key.problem(format_args!(
                "`{name}` has to capture `data` and `bucket`, and `leader` or `isr`"
            )));
        }
    }
    for (name, source) in &system.source {
        if let Format::Json {
            buckets: Some(buckets),
            ..
        } = &source.read
        {
            let key = Key::new(["source", name, "read", "json", "buckets"]);
            if !system.buckets.sources.contains(name) {
                return Err(key.problem(format_args!("add `{name}` to `sources` under [buckets]")));
            }
            check_json(&key, buckets)?;
        }
    }
    let has_history = system.buckets.sources.len() + system.buckets.logs.len() > 0;
    let no_history = "this needs the history of buckets: give `sources` or `logs` under [buckets]";
    match &system.replicas {
        _ if system.buckets.leader_in_isr && !has_history => {
            Err(Key::new(["buckets", "leader_in_isr"]).problem(no_history))
        }
        Some(Replicas::Logs { .. }) if !has_history => {
            Err(Key::new(["replicas", "logs"]).problem(no_history))
        }
        Some(Replicas::Logs { files, .. })
            if !["data", "bucket", "offset"]
                .iter()
                .all(|it| files.0.capture_names().any(|own| own == Some(it))) =>
        {
            Err(Key::new(["replicas", "logs", "files"])
                .problem("it has to capture `data`, `bucket` and `offset`"))
        }
        Some(Replicas::Digest { path, at, .. })
            if at.is_empty() || !at.iter().chain([path]).all(|it| it.starts_with('/')) =>
        {
            Err(Key::new(["replicas", "digest"]).problem(
                "give a `path` and at least one pointer in `at`, each starting with a slash",
            ))
        }
        _ => Ok(()),
    }
}

fn check_json(key: &Key, buckets: &JsonBuckets) -> Result<(), Problem> {
    if buckets.leader.is_empty() {
        let why = "say what marks the leader, such as { \"/primary\" = \"true\" }";
        return Err(key.join("leader").problem(why));
    }
    let mut pointers = vec![
        ("replicas", &buckets.replicas),
        ("data", &buckets.data),
        ("bucket", &buckets.bucket),
        ("server", &buckets.server),
    ];
    pointers.extend(buckets.leader.keys().map(|it| ("leader", it)));
    pointers.extend(buckets.in_sync.keys().map(|it| ("in_sync", it)));
    pointers.extend(buckets.server_name.iter().map(|it| ("server_name", it)));
    pointers.extend(buckets.epoch.iter().map(|it| ("epoch", it)));
    if let Some((field, _)) = pointers.iter().find(|(_, it)| !it.starts_with('/')) {
        let why = "give a JSON pointer, which starts with a slash";
        return Err(key.join(field).problem(why));
    }
    for (field, text, names) in [
        ("server_name", &buckets.server_name, &["server"][..]),
        ("epoch", &buckets.epoch, &["data", "bucket"]),
        ("key", &buckets.key, &["data", "bucket"]),
    ] {
        let text = text.as_deref().unwrap_or_default();
        template::fill(text, |name| names.contains(&name).then(String::new)).map_err(|error| {
            let those = names.join("} and {");
            (key.join(field)).problem(format_args!("{error}: it may hold {{{those}}}"))
        })?;
    }
    Ok(())
}

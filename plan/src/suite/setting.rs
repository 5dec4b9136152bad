//! The settings of a matrix and of `--baseline`, as the changes to a scenario that they stand for.

use std::path::Path;

use crate::input::{Key, Override, OverrideError};

/// Reads `version=V`, `dist=DIR`, `client=C`, or whatever `--set` takes.
pub fn parse_setting(text: &str) -> Result<Override, OverrideError> {
    let example = "version=1.0.0 or client=java:main.jar";
    let (name, value) = text.split_once('=').ok_or(OverrideError { example })?;
    setting(name.trim(), value, Path::new(""))
}

/// What [`parse_setting`] reads as this change.
pub fn spelled(change: &Override) -> String {
    match &change.words {
        [flag, setting] if flag == "--set" => setting.clone(),
        [flag, value] => format!("{}={value}", flag.trim_start_matches('-')),
    }
}

/// The path of a build starts at `folder`.
pub fn setting(name: &str, value: &str, folder: &Path) -> Result<Override, OverrideError> {
    let placed = |path: &str| folder.join(path).display().to_string();
    let is_path = |text: &&str| text.contains('/') || text.ends_with(".jar");
    Ok(match name {
        "version" => Override::from_flag("--version", version_key(), value),
        "dist" => Override::from_flag("--dist", dist_key(), &placed(value)),
        "client" => {
            let jar = value.strip_prefix("java:").filter(is_path);
            let value = jar.map_or(value.to_owned(), |jar| format!("java:{}", placed(jar)));
            Override::from_flag("--client", Key::new(["client"]), &value)
        }
        _ => format!("{name}={value}").parse()?,
    })
}

pub fn version_key() -> Key {
    Key::new(["cluster", "version"])
}

fn dist_key() -> Key {
    Key::new(["cluster", "dist"])
}

/// Whether one takes the other's place. A version and a dist both name the server's build.
pub fn collide(one: &Override, other: &Override) -> bool {
    let names_build = |change: &Override| [version_key(), dist_key()].contains(&change.key);
    one.key == other.key || (names_build(one) && names_build(other))
}

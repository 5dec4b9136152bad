//! What the templates of a system file can refer to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use faultgauge_faults::{Place, SCRATCH};

use crate::spec::template;

/// The values of a system's placeholders, for one server.
#[derive(Clone, Copy)]
pub struct Placeholders<'a> {
    pub server: &'a Place,
    pub cluster: &'a [Place],
    /// The server's folder in the run folder.
    pub folder: &'a Path,
    pub artifacts: &'a BTreeMap<String, PathBuf>,
    /// The settings as lines. They cannot refer to themselves, so it is `None` while they are filled.
    pub config: Option<&'a str>,
}

impl Placeholders<'_> {
    pub fn fill(&self, text: &str) -> Result<String, template::UnknownPlaceholder> {
        template::fill(text, |name| self.value_of(name))
    }

    /// The server's data, and its temporary files. Both outlive a restart, and neither the run.
    pub fn scratch_folders(&self) -> [String; 2] {
        ["data", "tmp"].map(|kind| format!("{SCRATCH}/{}/{kind}", self.server.name))
    }

    fn value_of(&self, name: &str) -> Option<String> {
        let of_role = |role: &str, value: fn(&Place) -> String| {
            let values: Vec<String> = self
                .cluster
                .iter()
                .filter(|place| place.role == role)
                .map(value)
                .collect();
            (!values.is_empty()).then(|| values.join(","))
        };
        let [data, tmp] = self.scratch_folders();
        match name.split_once('.').unwrap_or((name, "")) {
            ("name", "") => Some(self.server.name.clone()),
            ("id", "") => Some(self.server.id.to_string()),
            ("ip", "") => Some(self.server.endpoint.ip().to_string()),
            ("port", "") => Some(self.server.endpoint.port().to_string()),
            ("folder", "") => Some(self.folder.display().to_string()),
            ("data", "") => Some(data),
            ("tmp", "") => Some(tmp),
            ("shared", "") => Some(format!("{SCRATCH}/shared")),
            ("config", "") => self.config.map(str::to_owned),
            ("artifact", name) => self
                .artifacts
                .get(name)
                .map(|path| path.display().to_string()),
            ("names", role) => of_role(role, |place| place.name.clone()),
            ("ips", role) => of_role(role, |place| place.endpoint.ip().to_string()),
            ("endpoints", role) => of_role(role, |place| place.endpoint.to_string()),
            _ => None,
        }
    }
}

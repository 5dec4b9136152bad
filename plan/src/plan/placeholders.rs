//! What the templates of a system file can refer to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use faultgauge_faults::{Place, SCRATCH, dns_name};

use crate::spec::system::System;
use crate::spec::template;

/// The values of a system's placeholders, for one server.
#[derive(Clone, Copy)]
pub struct Placeholders<'a> {
    pub system: &'a System,
    pub server: &'a Place,
    pub cluster: &'a [Place],
    /// Whether servers are addressed by name.
    pub by_name: bool,
    /// The server's folder in the run folder.
    pub folder: &'a Path,
    pub artifacts: &'a BTreeMap<String, PathBuf>,
    /// The settings as lines. They cannot refer to themselves, so it is `None` while they are filled.
    pub config: Option<&'a str>,
}

impl Placeholders<'_> {
    /// How the name of a file starts that is written among the server's data.
    pub const IN_DATA: &'static str = "{data}/";

    pub fn fill(&self, text: &str) -> Result<String, template::FillError> {
        template::fill(text, |name| self.value_of(name))
    }

    /// The item of a list can say only who its server is.
    pub fn fill_item(&self, item: &str, of: &Place) -> Result<String, template::FillError> {
        template::fill(item, |name| self.identity(of, name))
    }

    /// The placeholders that have a value here, for a message.
    pub fn names(&self) -> Vec<String> {
        let plain = "name id host ip port folder here data tmp shared config".split(' ');
        let of_roles = ["names", "hosts", "ips", "endpoints"].map(|kind| format!("{kind}.ROLE"));
        (plain
            .filter(|name| self.value_of(name).is_some())
            .map(str::to_owned))
        .chain(of_roles)
        .chain(self.artifacts.keys().map(|name| format!("artifact.{name}")))
        .chain(self.system.list.keys().map(|name| format!("list.{name}")))
        .collect()
    }

    /// The server's data, and its temporary files. Both outlive a restart, and neither the run.
    pub fn scratch_folders(&self) -> [PathBuf; 2] {
        let tmp = Path::new(SCRATCH).join(&self.server.name).join("tmp");
        [self.server.data_folder(), tmp]
    }

    fn identity(&self, place: &Place, name: &str) -> Option<String> {
        match name {
            "name" => Some(place.name.clone()),
            "id" => Some(place.id.to_string()),
            "host" if self.by_name => Some(dns_name(&place.name)),
            "host" | "ip" => Some(place.endpoint.ip().to_string()),
            "port" => Some(place.endpoint.port().to_string()),
            _ => None,
        }
    }

    fn list(&self, role: &str, item: &str, separator: &str) -> Option<String> {
        let servers = self.cluster.iter().filter(|place| place.role == role);
        let items = servers.map(|place| self.fill_item(item, place).ok());
        let items: Vec<String> = items.collect::<Option<_>>()?;
        (!items.is_empty()).then(|| items.join(separator))
    }

    fn value_of(&self, name: &str) -> Option<String> {
        let text = |path: &Path| path.display().to_string();
        let [data, tmp] = self.scratch_folders();
        match name.split_once('.').unwrap_or((name, "")) {
            ("folder", "") => Some(text(self.folder)),
            ("here", "") => self.system.here.as_deref().map(text),
            ("data", "") => Some(text(&data)),
            ("tmp", "") => Some(text(&tmp)),
            ("shared", "") => Some(text(&Place::shared_folder())),
            ("config", "") => self.config.map(str::to_owned),
            ("artifact", name) => self.artifacts.get(name).map(|path| text(path)),
            ("names", role) => self.list(role, "{name}", ","),
            ("ips", role) => self.list(role, "{ip}", ","),
            ("hosts", role) => self.list(role, "{host}", ","),
            ("endpoints", role) => self.list(role, "{host}:{port}", ","),
            ("list", name) => {
                let list = self.system.list.get(name)?;
                let separator = list.separator.as_deref().unwrap_or(",");
                self.list(&list.role, &list.item, separator)
            }
            _ => self.identity(self.server, name),
        }
    }
}

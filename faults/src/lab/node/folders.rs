//! Where a server's files lie, inside the lab's scratch space.

use std::path::{Path, PathBuf};

use crate::{AGENT_PORT, Place, SCRATCH};

impl Place {
    /// What the server stores. It outlives a restart, but not the run.
    pub fn data_folder(&self) -> PathBuf {
        self.scratch("data")
    }

    /// The one folder that all servers share, in place of a remote store.
    pub fn shared_folder() -> PathBuf {
        Path::new(SCRATCH).join("shared")
    }

    /// What follows `-javaagent:BYTEMAN=`.
    pub fn agent_options(&self) -> String {
        format!(
            "listener:true,address:{},port:{AGENT_PORT}",
            self.endpoint.ip()
        )
    }

    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        Path::new(SCRATCH).join(&self.name).join(name)
    }
}

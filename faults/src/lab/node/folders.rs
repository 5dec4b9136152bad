//! Where a server's files lie, inside the lab's scratch space.

use std::fs::FileTimes;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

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
        let mut options = format!(
            "listener:true,address:{},port:{AGENT_PORT}",
            self.endpoint.ip()
        );
        if self.agent_script().exists() {
            options += &format!(",script:{}", self.agent_script().display());
        }
        options
    }

    /// The rules that the agent loads before the server's own code runs.
    pub(crate) fn agent_script(&self) -> PathBuf {
        self.scratch("rules.btm")
    }

    /// Replaces one of the files under [`Self::scratch`] in one go. Its access time is 1970 until it is read.
    pub(crate) fn write_scratch(file: &Path, text: &str) -> io::Result<()> {
        file.parent().map(fs::create_dir_all).transpose()?;
        let draft = file.with_extension("draft");
        fs::write(&draft, text)?;
        fs::File::open(&draft)?.set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
        fs::rename(draft, file)
    }

    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        Path::new(SCRATCH).join(&self.name).join(name)
    }
}

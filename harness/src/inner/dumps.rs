//! Thread dumps and socket lists of every server and client, since what is stuck may be waiting
//! for any of them.
//!
//! Records `Attached`.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use faultgauge_plan::spec::system::Role;
use faultgauge_record::{Event, Sink};
use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::Process;
use tokio::time::timeout;

use super::settle::until;
use super::{Run, servers};
use crate::logs::files::CLIENT_LOG;

const DUMPS_WITHIN: Duration = Duration::from_secs(5);

impl Run {
    /// It is a help and no measurement, so what cannot be had is left out.
    pub(super) async fn take_dumps(&self, why: &str) {
        let mut taken = self.dumps.lock().await;
        *taken += 1;
        let ending = match *taken {
            1 => ".txt".to_owned(),
            number => format!("-{number}.txt"),
        };
        let attach = |folder: &Path, what: &str, whose: &str, text: Option<String>| {
            let about = format!("{what} of {whose}, when {why}");
            self.attach(&folder.join(format!("{what}{ending}")), about, text);
        };
        let mut jvms: Vec<(&str, u32, PathBuf, &str)> = Vec::new();
        for client in self.clients.external.iter().filter(|it| it.program.is_jvm) {
            let (name, pid) = (&client.program.build.name, client.probe.pid());
            jvms.push((name, pid, client.folder.clone(), CLIENT_LOG));
        }
        for node in self.lab.nodes().iter().filter(|node| !node.is_frozen()) {
            let pid = node
                .pid()
                .filter(|_| self.job.plan.system.role[&node.role].is_jvm());
            let folder = servers::folder_of(&node.name);
            jvms.extend(pid.map(|pid| (node.name.as_str(), pid, folder, Role::LOG_FILE)));
        }
        let threads = jvms.iter().map(async |(name, pid, folder, log)| {
            let dump = thread_dump(*pid, &self.folder.join(folder).join(log)).await;
            attach(folder, "threads", name, dump);
        });
        let sockets = async {
            let of_clients = self.lab.client_sockets().await.ok();
            attach(Path::new("clients"), "sockets", "all clients", of_clients);
            for node in self.lab.nodes() {
                let (folder, own) = (servers::folder_of(&node.name), node.sockets().await.ok());
                attach(&folder, "sockets", &node.name, own);
            }
        };
        tokio::join!(join_all(threads), sockets);
    }

    fn attach(&self, path: &Path, about: String, text: Option<String>) {
        let file = self.folder.join(path);
        let save = |text: String| {
            fs::create_dir_all(file.parent().unwrap_or(&self.folder))
                .and_then(|()| fs::write(&file, text))
        };
        if text.is_some_and(|text| save(text).is_ok()) {
            self.recorder.event(Event::Attached {
                path: path.display().to_string(),
                about,
            });
        }
    }
}

/// On SIGQUIT a JVM prints its threads to its own output. The signal would end a process that has
/// no handler for it: a JVM that has only just begun, or one that was started with `-Xrs`.
async fn thread_dump(pid: u32, log: &Path) -> Option<String> {
    let status = Process::new(pid as i32).and_then(|it| it.status()).ok()?;
    if status.sigcgt & (1 << (Signal::SIGQUIT as u32 - 1)) == 0 {
        return None;
    }
    let mut log = File::open(log).ok()?;
    log.seek(SeekFrom::End(0)).ok()?;
    kill(Pid::from_raw(pid as i32), Signal::SIGQUIT).ok()?;
    let mut printed = Vec::new();
    let whole_dump = || {
        log.read_to_end(&mut printed).ok()?;
        let text = String::from_utf8_lossy(&printed);
        let dump = &text[text.find("Full thread dump")?..];
        dump.contains("JNI global ref").then(|| dump.to_owned())
    };
    timeout(DUMPS_WITHIN, until(whole_dump)).await.ok()
}

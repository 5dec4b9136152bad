//! Thread dumps and socket lists, taken while a client that did not recover is still stuck.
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
use tokio::time::timeout;

use super::wait::until;
use super::{Run, clients, servers};

const DUMPS_WITHIN: Duration = Duration::from_secs(5);

impl Run {
    /// Each probe is asked first: one that hung in the last seconds would pass for a stuck client.
    pub(super) async fn has_stuck_client(&self) -> bool {
        let probes = self
            .clients
            .external
            .iter()
            .map(|client| client.probe.responds());
        !join_all(probes).await.contains(&false)
            && self
                .recorder
                .read(|analysis| analysis.summary().recovery_failed())
    }

    /// It is a help and no measurement, so what cannot be had is left out.
    pub(super) async fn take_dumps(&self) {
        let mut jvms: Vec<(&str, u32, PathBuf, &str)> = Vec::new();
        for node in self.lab.nodes() {
            let folder = servers::folder_of(&node.name);
            self.attach(
                &folder.join("sockets.txt"),
                format!("sockets of {}", node.name),
                node.sockets().await.ok(),
            );
            let pid = node
                .pid()
                .filter(|_| node.is_ready() && self.job.plan.system.role[&node.role].is_jvm());
            jvms.extend(pid.map(|pid| (node.name.as_str(), pid, folder, Role::LOG_FILE)));
        }
        self.attach(
            Path::new("clients/sockets.txt"),
            "sockets of all clients".to_owned(),
            self.lab.client_sockets().await.ok(),
        );
        for client in self
            .clients
            .external
            .iter()
            .filter(|client| client.program.is_jvm)
        {
            jvms.push((
                &client.program.build.name,
                client.probe.pid(),
                client.folder.clone(),
                clients::LOG_FILE,
            ));
        }
        let dumps = jvms.iter().map(async |(name, pid, folder, log)| {
            let dump = thread_dump(*pid, &self.folder.join(folder).join(log)).await;
            self.attach(
                &folder.join("threads.txt"),
                format!("threads of {name}"),
                dump,
            );
        });
        join_all(dumps).await;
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

/// On SIGQUIT a JVM prints its threads to its own output.
async fn thread_dump(pid: u32, log: &Path) -> Option<String> {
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

//! Starts servers as their system file says, and reads their logs by its patterns.
//!
//! Records `Log`.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use faultgauge_faults::{AGENT_PORT, Lab, Launch, LineMeaning, Node, Place, Program, find_tool};
use faultgauge_record::{Event, Sink};

use crate::job::Job;
use crate::observe::Observers;
use crate::plan::Placeholders;
use crate::spec::system::Role;

const DEFAULT_READY_WITHIN: Duration = Duration::from_secs(120);
const MAX_RECORDED_LINE_CHARS: usize = 600;
pub const LOG_FILE: &str = "server.log";

pub struct Servers {
    job: Arc<Job>,
    run_folder: PathBuf,
    sink: Arc<dyn Sink>,
    /// For each role, the server that last said that it leads.
    leaders: Mutex<HashMap<String, String>>,
}

impl Servers {
    pub fn new(job: Arc<Job>, run_folder: &Path, sink: Arc<dyn Sink>) -> Self {
        Self {
            job,
            run_folder: run_folder.to_owned(),
            sink,
            leaders: Mutex::default(),
        }
    }

    /// Starts to read the servers' sources.
    #[allow(dead_code)]
    pub fn observe(self: &Arc<Self>, lab: &Lab) -> Observers {
        Observers::start(&self.job.plan.system, lab, &self.sink)
    }

    pub fn leader_of(&self, role: &str) -> Option<String> {
        self.leaders
            .lock()
            .expect("no holder panics")
            .get(role)
            .cloned()
    }

    /// The later of two equal settings wins: the system's, the role's, then the scenario's.
    fn config_lines(&self, role: &Role, values: &Placeholders<'_>) -> io::Result<String> {
        let plan = &self.job.plan;
        let mut settings = plan.system.config.0.clone();
        settings.extend(role.config.0.clone());
        for value in settings.values_mut() {
            *value = values.fill(value).map_err(io::Error::other)?;
        }
        settings.extend(plan.cluster.config.0.clone());
        Ok(settings
            .iter()
            .map(|(name, value)| format!("{name}: {value}\n"))
            .collect())
    }

    fn words(&self, role: &Role, values: &Placeholders<'_>) -> io::Result<Vec<String>> {
        let Job { plan, software, .. } = &*self.job;
        let fill = |template: &String| values.fill(template).map_err(io::Error::other);
        let mut words = Vec::new();
        for word in &role.command {
            let (Role::JAVA, Some(java), Some(jvm)) =
                (word.as_str(), &software.java, &plan.system.jvm)
            else {
                words.push(fill(word)?);
                continue;
            };
            words.push(java.display().to_string());
            words.extend(
                jvm.flags
                    .iter()
                    .map(fill)
                    .collect::<io::Result<Vec<String>>>()?,
            );
            if let Some(agent) = jvm.agent.as_ref().filter(|_| plan.needs_agent()) {
                words.push(fill(&format!(
                    "-javaagent:{{artifact.{agent}}}=listener:true,address:{{ip}},port:{AGENT_PORT}"
                ))?);
            }
            words.extend(plan.cluster.jvm.iter().cloned());
        }
        Ok(words)
    }
}

pub fn folder_of(node: &str) -> PathBuf {
    Path::new("nodes").join(node)
}

impl Program for Servers {
    fn prepare(&self, server: &Place, cluster: &[Place]) -> io::Result<Launch> {
        let Job { plan, software, .. } = &*self.job;
        let role = &plan.system.role[&server.role];
        let build = server
            .build
            .as_ref()
            .map_or(&software.servers, |other| &software.other_servers[other]);
        let folder = self.run_folder.join(folder_of(&server.name));
        let values = Placeholders {
            server,
            cluster,
            folder: &folder,
            artifacts: &build.artifacts,
            config: None,
        };
        let config = self.config_lines(role, &values)?;
        let values = Placeholders {
            config: Some(&config),
            ..values
        };

        values
            .scratch_folders()
            .iter()
            .try_for_each(fs::create_dir_all)?;
        fs::create_dir_all(&folder)?;
        for (name, template) in plan.system.files.iter().chain(&role.files) {
            let file = folder.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&folder))?;
            fs::write(file, values.fill(template).map_err(io::Error::other)?)?;
        }
        let words = self.words(role, &values)?;
        let mut command =
            Command::new(find_tool(&words[0]).unwrap_or_else(|| words[0].clone().into()));
        // A server sees none of the user's environment, which may hold secrets or JVM options.
        command
            .args(&words[1..])
            .current_dir(&folder)
            .env_clear()
            .env("LANG", "C.UTF-8");
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let ready_within = role
            .ready_within
            .map_or(DEFAULT_READY_WITHIN, |span| span.0);
        Ok(Launch {
            command,
            log: folder.join(LOG_FILE),
            refuses_root: role.refuses_root,
            ready_within,
        })
    }

    fn read_line(&self, node: &Node, line: &str) -> LineMeaning {
        let system = &self.job.plan.system;
        let role = &system.role[&node.role];
        for (name, log) in system
            .log
            .iter()
            .filter(|(_, log)| log.role.as_ref().is_none_or(|own| *own == node.role))
        {
            let Some(found) = log.pattern.0.captures(line) else {
                continue;
            };
            if role.leader.as_ref() == Some(name) {
                self.leaders
                    .lock()
                    .expect("no holder panics")
                    .insert(node.role.clone(), node.name.clone());
            }
            let capture = |group: &str| found.name(group).map(|text| text.as_str().to_owned());
            self.sink.event(Event::Log {
                node: node.name.clone(),
                pattern: name.clone(),
                key: capture("key"),
                value: capture("value"),
                line: line.chars().take(MAX_RECORDED_LINE_CHARS).collect(),
            });
        }
        if system
            .fatal
            .as_ref()
            .is_some_and(|fatal| fatal.0.is_match(line))
        {
            LineMeaning::Fatal
        } else if role.ready.0.is_match(line) {
            LineMeaning::Ready
        } else {
            LineMeaning::Other
        }
    }
}

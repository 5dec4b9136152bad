//! Starts servers as their system file says, and reads their logs by its patterns.
//!
//! Records `Log`, and hands each line on to the run's logs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, io};

use faultgauge_faults::{Lab, Launch, LineMeaning, Node, Place, Program, SCRATCH, find_tool};
use faultgauge_plan::Placeholders;
use faultgauge_plan::spec::scenario::Restart;
use faultgauge_plan::spec::system::{Indicator, Role};
use faultgauge_plan::spec::template;
use faultgauge_record::{Event, Sink};
use faultgauge_workloads::{Credentials, Security};

use super::logs::RunLogs;
use super::secrets::Secrets;
use crate::job::Job;
use crate::observe::{BucketHistory, Leaders, Observers, Surroundings};
use crate::provision::class_data::{ClassData, LISTS_FOLDER};

const DEFAULT_READY_WITHIN: Duration = Duration::from_secs(120);
const MAX_RECORDED_LINE_CHARS: usize = 600;

pub struct Servers {
    job: Arc<Job>,
    security: Security,
    run_folder: PathBuf,
    sink: Arc<dyn Sink>,
    leaders: Arc<Leaders>,
    is_in_set_up: AtomicBool,
    pub history: Arc<BucketHistory>,
    pub logs: Arc<RunLogs>,
}

impl Servers {
    pub fn new(job: Arc<Job>, security: Security, run_folder: &Path, sink: Arc<dyn Sink>) -> Self {
        let (cluster, system) = (&job.plan.cluster, &job.plan.system);
        let holders = match cluster.is_attached() {
            true => Vec::from_iter(cluster.remotes(system).into_iter().map(|(place, _)| place)),
            false => cluster.places(system),
        };
        let holders = holders.into_iter();
        let holders = holders.filter(|place| system.role[&place.role].holds_data);
        let holders = holders.map(|place| (place.id.to_string(), place.name));
        Self {
            history: Arc::new(BucketHistory::new(holders.collect(), Arc::clone(&sink))),
            logs: RunLogs::start(Arc::clone(&sink), Secrets::of(&security)),
            job,
            security,
            run_folder: run_folder.to_owned(),
            sink,
            leaders: Arc::default(),
            is_in_set_up: AtomicBool::new(true),
        }
    }

    /// Starts to read the servers' sources.
    pub fn observe(self: &Arc<Self>, lab: &Lab) -> Observers {
        let (servers, nodes) = (Arc::clone(self), lab.nodes().to_vec());
        let commands = Arc::new(move |node: &Node, words: &[String]| {
            let cluster: Vec<Place> = nodes.iter().map(|node| node.place()).collect();
            let (server, folder) = (node.place(), servers.run_folder.join(folder_of(&node.name)));
            let values = servers.placeholders(&server, &cluster, &folder);
            Ok(command(&servers.words(words, &values, false)?, &folder))
        });
        let plan = &self.job.plan;
        let around = Surroundings {
            commands,
            history: Arc::clone(&self.history),
            database: plan.data.iter().find_map(|data| data.database.clone()),
            security: self.security.clone(),
            sink: Arc::clone(&self.sink),
        };
        Observers::start(&plan.system, lab, &self.leaders, &around)
    }

    /// Servers that start from now on are under test. It keeps the classes that each role has listed so far.
    pub fn end_set_up(&self, lab: &Lab) -> io::Result<()> {
        self.is_in_set_up.store(false, Ordering::Relaxed);
        let lists = self.run_folder.join(LISTS_FOLDER);
        for server in lab.nodes().iter().map(|node| node.place()) {
            // Not every JVM makes a list.
            if self.class_data(&server) == Some(&ClassData::List)
                && let Ok(list) = fs::read_to_string(class_list(&server))
                && let Some((whole_lines, _)) = list.rsplit_once('\n')
            {
                fs::create_dir_all(&lists)?;
                fs::write(lists.join(&server.role), format!("{whole_lines}\n"))?;
            }
        }
        Ok(())
    }

    /// One list is enough for a role.
    fn class_data(&self, server: &Place) -> Option<&ClassData> {
        let data = self.job.class_data.get(&server.role);
        data.filter(|data| server.build.is_none() && (server.id == 1 || **data != ClassData::List))
    }

    pub fn leader_of(&self, role: &str) -> Option<String> {
        self.leaders.of(role)
    }

    /// Whether its present process is the one that leads its role.
    pub fn leads(&self, node: &Node) -> bool {
        self.leaders.includes(node)
    }

    fn placeholders<'a>(
        &'a self,
        server: &'a Place,
        cluster: &'a [Place],
        folder: &'a Path,
    ) -> Placeholders<'a> {
        let Job { plan, software, .. } = &*self.job;
        let build = (server.build.as_ref())
            .map_or(&software.servers, |other| &software.other_servers[other]);
        Placeholders {
            system: &plan.system,
            server,
            cluster,
            by_name: plan.cluster.names.is_some(),
            folder,
            artifacts: &build.artifacts,
            config: None,
        }
    }

    /// The later of two equal settings wins: the system's, the role's, the scenario's, then a roll's.
    fn config_lines(&self, role: &Role, values: &Placeholders<'_>) -> io::Result<String> {
        let plan = &self.job.plan;
        let mut settings = plan.system.config.0.clone();
        if values.by_name {
            settings.extend(plan.system.config_by_name.0.clone());
        }
        settings.extend(role.config.0.clone());
        for value in settings.values_mut() {
            *value = values.fill(value).map_err(io::Error::other)?;
        }
        settings.extend(plan.cluster.config.0.clone());
        settings.extend(values.server.config.clone());
        let lines = (settings.iter()).map(|(name, value)| plan.system.config_line(name, value));
        lines
            .map(|line| Ok(line.map_err(io::Error::other)? + "\n"))
            .collect()
    }

    /// The password is escaped for a place between double quotes.
    fn write_auth_files(&self, tmp: &Path) -> io::Result<()> {
        let (Some(auth), Some(Credentials::Password { user, password })) =
            (&self.job.plan.system.auth, &self.security.credentials)
        else {
            return Ok(());
        };
        let value_of = |name: &str| {
            Some(if name == "user" {
                user.clone()
            } else {
                password.replace('\\', r"\\").replace('"', "\\\"")
            })
        };
        (auth.files.iter()).try_for_each(|(name, text)| {
            fs::write(
                tmp.join(name),
                template::fill(text, value_of).map_err(io::Error::other)?,
            )
        })
    }

    /// Only the server itself gets the agent and the scenario's JVM flags.
    fn words(
        &self,
        templates: &[String],
        values: &Placeholders<'_>,
        is_server: bool,
    ) -> io::Result<Vec<String>> {
        let Job { plan, software, .. } = &*self.job;
        let fill = |template: &String| values.fill(template).map_err(io::Error::other);
        let mut words = Vec::new();
        for word in templates {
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
            if !is_server {
                continue;
            }
            if let Some(agent) = jvm.agent.as_ref().filter(|_| plan.needs_agent()) {
                let (jar, options) = (
                    values.artifacts[agent].display(),
                    values.server.agent_options(),
                );
                words.push(format!("-javaagent:{jar}={options}"));
            }
            if self.is_in_set_up.load(Ordering::Relaxed) {
                let data = self.class_data(values.server);
                words.extend(data.map(|data| data.flag(&class_list(values.server))));
            }
            words.extend(plan.cluster.jvm.iter().cloned());
        }
        if let Some(program) = find_tool(&words[0]) {
            words[0] = program.display().to_string();
        }
        Ok(words)
    }
}

pub fn folder_of(node: &str) -> PathBuf {
    Path::new("nodes").join(node)
}

fn class_list(server: &Place) -> PathBuf {
    Path::new(SCRATCH).join(format!("{}.classes", server.name))
}

/// It sees none of the user's environment, which may hold secrets or JVM options.
fn command(words: &[String], folder: &Path) -> Command {
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .current_dir(folder)
        .env_clear()
        .env("LANG", "C.UTF-8");
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// One process that runs `first` and then becomes the server, so both have its host and its log.
fn one_after_the_other(first: &[String], server: &[String]) -> io::Result<Vec<String>> {
    let quote = |words: &[String]| {
        shlex::try_join(words.iter().map(String::as_str)).map_err(io::Error::other)
    };
    let script = format!("{} && exec {}", quote(first)?, quote(server)?);
    Ok(vec!["/bin/sh".to_owned(), "-c".to_owned(), script])
}

impl Program for Servers {
    fn prepare(&self, server: &Place, cluster: &[Place]) -> io::Result<Launch> {
        let plan = &self.job.plan;
        let role = &plan.system.role[&server.role];
        self.leaders.restart(server);
        let folder = self.run_folder.join(folder_of(&server.name));
        let values = self.placeholders(server, cluster, &folder);
        let config = self.config_lines(role, &values)?;
        let values = Placeholders {
            config: Some(&config),
            ..values
        };

        let [data, tmp] = values.scratch_folders();
        [&data, &tmp, &folder, &Place::shared_folder()]
            .iter()
            .try_for_each(fs::create_dir_all)?;
        self.write_auth_files(&tmp)?;
        let is_new = fs::read_dir(&data)?.next().is_none();
        for (name, template) in plan.system.files.iter().chain(&role.files) {
            let file = match name.strip_prefix(Placeholders::IN_DATA) {
                Some(_) if !is_new => continue,
                Some(name) => data.join(name),
                None => folder.join(name),
            };
            fs::create_dir_all(file.parent().unwrap_or(&folder))?;
            fs::write(file, values.fill(template).map_err(io::Error::other)?)?;
        }
        let mut words = self.words(&role.command, &values, true)?;
        if let Some(first) = role.initialize.as_ref().filter(|_| is_new) {
            words = one_after_the_other(&self.words(first, &values, false)?, &words)?;
        }
        let ready_within = role
            .ready_within
            .map_or(DEFAULT_READY_WITHIN, |span| span.0);
        let mut command = command(&words, &folder);
        if let Some(cores) = &plan.cores {
            crate::cores::pin(&cores.servers, &mut command);
        }
        Ok(Launch {
            command,
            log: folder.join(Role::LOG_FILE),
            refuses_root: role.refuses_root,
            ready_within,
            restarts: plan.cluster.restart == Restart::Always,
        })
    }

    fn log_file(&self, server: &str) -> io::Result<PathBuf> {
        let folder = self.run_folder.join(folder_of(server));
        fs::create_dir_all(&folder).map(|()| folder.join(Role::LOG_FILE))
    }

    fn read_line(&self, node: &Node, line: &str, record: &mut dyn FnMut(Event)) -> LineMeaning {
        let system = &self.job.plan.system;
        let role = &system.role[&node.role];
        self.logs.take(&node.name, line);
        for (name, log) in system
            .log
            .iter()
            .filter(|(_, log)| log.applies_to(&node.name, &node.role))
        {
            let events = log.events(line);
            if events.is_empty() || (log.leader_only && !self.leads(node)) {
                continue;
            }
            if role.leader.as_ref().and_then(Indicator::line) == Some(name) {
                self.leaders.announce(node);
            }
            for found in events {
                if system.buckets.logs.contains(name) {
                    self.history.record_line(&found);
                }
                let capture = |group: &str| found.name(group).map(|text| text.as_str().to_owned());
                record(Event::Log {
                    node: node.name.clone(),
                    pattern: name.clone(),
                    key: capture("key"),
                    value: capture("value"),
                    line: line.chars().take(MAX_RECORDED_LINE_CHARS).collect(),
                });
            }
        }
        if system
            .fatal
            .as_ref()
            .is_some_and(|fatal| fatal.0.is_match(line))
        {
            LineMeaning::Fatal
        } else if (role.ready.as_ref().and_then(Indicator::line))
            .is_some_and(|ready| ready.0.is_match(line))
        {
            LineMeaning::Ready
        } else {
            LineMeaning::Other
        }
    }
}

//! The clients of a run: the processes of external ones, and each load's long-lived connection.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use faultgauge_faults::{Lab, Naming, Node, dns_name, keep_short};
use faultgauge_plan::{ClientChoice, LoadPlan};
use faultgauge_record::{NATIVE_CLIENT, Sink};
use faultgauge_workloads::external::Probe;
use faultgauge_workloads::{Access, Driver, Load, Security};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use tokio::runtime::Handle;

use super::logs::RunLogs;
use super::{Context, RunError};
use crate::job::Job;
use crate::logs::files::{CLIENT_LOG, Tail};
use crate::provision::ClientProgram;

pub struct ExternalClient {
    pub program: ClientProgram,
    /// Inside the run folder.
    pub folder: PathBuf,
    pub probe: Arc<Probe>,
}

pub struct Clients {
    /// The system's own driver on all servers, for set-up, look-ups and single operations.
    pub admin: Access,
    pub external: Vec<ExternalClient>,
    pub loads: Vec<Load>,
}

impl Clients {
    /// Loads run on a thread of their own, so that scraping and logs cannot delay the pacer.
    pub async fn start(
        job: &Job,
        security: &Security,
        run_folder: &Path,
        lab: &Lab,
        load_thread: Handle,
        logs: &RunLogs,
        sink: Arc<dyn Sink>,
    ) -> Result<Self, RunError> {
        let by_name = job.plan.cluster.names.is_some();
        let mut external = Vec::new();
        for (index, program) in job.software.clients.iter().enumerate() {
            let kind = program.build.name.split(':').next().unwrap_or_default();
            let name = format!("{kind}-{}", index + 1);
            let folder = Path::new("clients").join(&name);
            logs.follow(name, Tail::new(run_folder.join(&folder).join(CLIENT_LOG)));
            let probe = start_probe(
                program,
                by_name,
                &run_folder.join(&folder),
                &load_thread,
                &sink,
            )
            .await;
            let probe = probe.context(format_args!(
                "the client {} did not start",
                program.build.name
            ))?;
            external.push(ExternalClient {
                program: program.clone(),
                folder,
                probe: Arc::new(probe.secured(security.clone())),
            });
        }

        let system = &job.plan.system;
        let probe_of = |name: &str| {
            let client = external
                .iter()
                .find(|client| client.program.build.name == name);
            client.map(|client| Arc::clone(&client.probe))
        };
        let own = system.driver.start(probe_of(NATIVE_CLIENT), security);
        let access = |driver: Arc<dyn Driver>, servers: Vec<Arc<Node>>| Access {
            driver,
            system: own.clone(),
            bootstrap: Arc::new(move || {
                let has_any = servers.iter().any(|node| !node.is_scaled_away());
                let there = servers
                    .iter()
                    .filter(|node| !has_any || !node.is_scaled_away());
                there.map(|node| contact(node, by_name)).collect()
            }),
        };
        let servers = |wanted: &dyn Fn(&Node) -> bool| {
            lab.nodes()
                .iter()
                .filter(|node| wanted(node))
                .cloned()
                .collect()
        };
        let for_load = |load: &LoadPlan| {
            let driver: Arc<dyn Driver> = match load.client {
                ClientChoice::Native => own.load.clone(),
                _ => probe_of(&load.client_name).expect("each load's client was started"),
            };
            let mut access = access(driver, servers(&|node| load.bootstrap.contains(&node.name)));
            // The system's driver finds keys where the Java client puts them, which other libraries need not do.
            if matches!(load.client, ClientChoice::Python(_) | ClientChoice::Rust(_)) {
                access.system.load = access.driver.clone();
            }
            let _on_its_thread = load_thread.enter();
            Load::new(load.workload.clone(), access, Arc::clone(&sink))
        };
        let loads = job
            .plan
            .loads
            .iter()
            .map(for_load)
            .collect::<Result<_, _>>()?;
        let admin = access(
            own.load.clone(),
            servers(&|node| system.role[&node.role].serves_clients),
        );
        Ok(Self {
            admin,
            external,
            loads,
        })
    }
}

/// The `host:port` that a client is given for this server.
pub fn contact(node: &Node, by_name: bool) -> String {
    let endpoint = node.endpoint();
    match node.remote_host() {
        Some(host) => format!("{host}:{}", endpoint.port()),
        None if by_name => format!("{}:{}", dns_name(&node.name), endpoint.port()),
        None => endpoint.to_string(),
    }
}

async fn start_probe(
    program: &ClientProgram,
    by_name: bool,
    folder: &Path,
    load_thread: &Handle,
    sink: &Arc<dyn Sink>,
) -> Result<Probe, RunError> {
    fs::create_dir_all(folder)?;
    let mut command = Command::new(&program.words[0]);
    command
        .args((by_name && program.is_jvm).then(Naming::jvm_flag))
        .args(&program.words[1..])
        .current_dir(program.folder.as_deref().unwrap_or(folder));
    if program.is_jvm {
        command.env_clear().env("LANG", "C.UTF-8");
    }
    // An attached run has no lab to take a hung client with it.
    // SAFETY: it is one system call, which neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
    let (name, log, sink) = (
        program.build.name.clone(),
        folder.join(CLIENT_LOG),
        Arc::clone(sink),
    );
    tokio::spawn(keep_short(log.clone()));
    let started = load_thread.spawn(async move { Probe::start(&name, command, &log, sink).await });
    Ok(started.await.expect("a panic ends the process")?)
}

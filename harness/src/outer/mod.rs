//! The outer half of a run, which stays on the host: it prepares the run, follows its record, and
//! writes its reports.

pub mod folder;
mod progress;
mod supervise;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use faultgauge_faults::{KubernetesError, Survey};
use faultgauge_plan::{Action, Document, LoadPlan, Override, Plan, Pool, open_scenario};
use faultgauge_record::{Header, Machine, NodeSpec, RECORD_FORMAT};
use procfs::Current;

pub use supervise::{Finished, Supervisor};

use crate::cores;
use crate::failure::Failure;
use crate::job::Job;
use crate::provision::{Software, class_data};

/// A scenario that has been checked, with its software on disk. It can be run many times.
pub struct Prepared {
    pub plan: Plan,
    pub software: Software,
    /// The scenario with the command line's changes.
    pub resolved: String,
    /// The command that repeats it, without a seed.
    command: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// With one, each run has the plan that its seed draws, and the rest is that of seed 0.
    pool: Option<Pool>,
}

impl Prepared {
    pub fn new(
        scenario: &str,
        overrides: &[Override],
        labels: BTreeMap<String, String>,
    ) -> Result<Self, Failure> {
        let document = open_scenario(scenario, overrides)?;
        let words = overrides.iter().flat_map(|change| change.words.clone());
        let command = ["faultgauge", "run", scenario].map(str::to_owned);
        let pool = Pool::of(&document)?;
        let (document, resolved) = match &pool {
            Some(pool) => (pool.draw(0)?.document, pool.definition()),
            None => (document.clone(), document.portable_table().to_string()),
        };
        Ok(Self {
            command: command.into_iter().chain(words).collect(),
            resolved,
            pool,
            ..Self::made(&document, labels)?
        })
    }

    /// For a scenario that faultgauge has made. Its command is for the run's own folder.
    pub fn made(document: &Document, labels: BTreeMap<String, String>) -> Result<Self, Failure> {
        let plan = plan_on_site(document)?;
        cores::check(&plan).map_err(|problem| document.explain(problem))?;
        let software = Software::for_plan(&plan)?;
        software
            .check_obstacles(&plan)
            .map_err(|problem| document.explain(problem))?;
        Ok(Self {
            plan,
            software,
            resolved: document.text().to_owned(),
            command: ["faultgauge", "run", folder::SCENARIO_FILE]
                .map(str::to_owned)
                .into(),
            labels,
            pool: None,
        })
    }

    /// The plan of this seed, if the scenario has a pool.
    fn drawn(&self, seed: u64) -> Result<Option<Self>, Failure> {
        let Some(pool) = &self.pool else {
            return Ok(None);
        };
        Ok(Some(Self {
            command: self.command.clone(),
            ..Self::made(&pool.draw(seed)?.document, self.labels.clone())?
        }))
    }

    /// Refuses a build that lacks what the scenario requires.
    pub fn check_requirements(&self) -> Result<(), Failure> {
        let lack = self.software.unmet_requirement(&self.plan)?;
        lack.map_or(Ok(()), |lack| {
            Err(Failure::BadInput(format!(
                "{lack}. Name another build with --version or --dist"
            )))
        })
    }

    /// The name and the checksum of the servers' build, and of each client's.
    pub fn builds(&self) -> Vec<(String, String)> {
        let (plan, software) = (&self.plan, &self.software);
        let server = format!("{} {}", plan.system.name, plan.cluster.build);
        let server = (
            server.trim_end().to_owned(),
            software.servers.build.sha256.clone(),
        );
        let clients = software.clients.iter().map(|client| &client.build);
        let clients = clients.map(|build| (build.name.clone(), build.sha256.clone()));
        [server].into_iter().chain(clients).collect()
    }

    fn job(&self, seed: u64) -> Result<Job, Failure> {
        let (mut plan, software) = (self.plan.clone(), self.software.clone());
        plan.loads
            .iter_mut()
            .for_each(|load| load.workload.seed = seed);
        for step in &mut plan.steps {
            if let Action::FreshOp { workload, .. } = &mut step.action {
                workload.seed = seed;
            }
        }
        let nodes: Vec<NodeSpec> = plan.cluster.nodes.clone();
        let header = Header {
            format: RECORD_FORMAT,
            harness_version: env!("CARGO_PKG_VERSION").to_owned(),
            scenario: plan.scenario.clone(),
            about: plan.about.clone(),
            link: plan.link.clone(),
            seed,
            labels: self.labels.clone(),
            command: [
                self.command.clone(),
                vec!["--seed".to_owned(), seed.to_string()],
            ]
            .concat(),
            // The recorder sets it as it starts its clock.
            started_unix_micros: 0,
            machine: this_machine(),
            system: software.servers.build.clone(),
            other_builds: (software.other_servers.values())
                .map(|servers| servers.build.clone())
                .collect(),
            clients: software
                .clients
                .iter()
                .map(|client| client.build.clone())
                .collect(),
            nodes,
            small_timeouts: plan.small_timeouts.clone(),
            loads: plan.loads.iter().map(LoadPlan::spec).collect(),
            steps: plan.steps.iter().map(|step| step.spec.clone()).collect(),
            signals: plan.signals.clone(),
            log_patterns: plan
                .system
                .log
                .iter()
                .map(|(name, log)| (name.clone(), log.about.clone()))
                .collect(),
            checks: plan.checks.clone(),
            default_checks: plan.default_checks.clone(),
        };
        Ok(Job {
            class_data: class_data::look_up(&plan, &software)?,
            header,
            plan,
            software,
        })
    }
}

/// A cluster in Kubernetes has to be asked which servers it has, and whether it may be touched.
fn plan_on_site(document: &Document) -> Result<Plan, Failure> {
    let plan = Plan::new(document)?;
    let Some((target, key)) = plan.kubernetes() else {
        return Ok(plan);
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let survey = runtime
        .map_err(Failure::harness)?
        .block_on(Survey::take(target));
    let survey = survey.map_err(|why| match why {
        KubernetesError::Context { .. } => {
            document.explain(key.join("context").problem(why)).into()
        }
        KubernetesError::Refused(_) => document.explain(key.problem(why)).into(),
        _ => Failure::harness(why),
    })?;
    Ok(Plan::with_survey(document, Some(&survey))?)
}

fn this_machine() -> Machine {
    let cpu = procfs::CpuInfo::current()
        .ok()
        .and_then(|info| info.model_name(0).map(str::to_owned));
    Machine {
        cpu: cpu.unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        kernel: nix::sys::utsname::uname()
            .map(|name| name.release().to_string_lossy().into_owned())
            .unwrap_or_default(),
    }
}

/// This program again. The link stays good when a rebuild has replaced the file.
fn myself() -> Command {
    let mut command = Command::new(Path::new("/proc/self/exe"));
    std::os::unix::process::CommandExt::arg0(&mut command, "faultgauge");
    command
}

/// Builds an empty lab in a child process, and says why if that fails.
pub fn try_lab() -> Result<(), Failure> {
    let output = myself()
        .arg("try-lab")
        .stdin(Stdio::null())
        .output()
        .map_err(Failure::harness)?;
    let said = String::from_utf8_lossy(&output.stderr);
    if output.status.success() {
        Ok(())
    } else {
        Err(Failure::harness(said.trim().trim_start_matches("error: ")))
    }
}

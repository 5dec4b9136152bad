//! `faultgauge run`.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use faultgauge_reports::{Summary, Verdict};

use crate::failure::{Exit, Failure};
use crate::input::{Key, Override};
use crate::outer::{Prepared, Supervisor, folder};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  faultgauge run fluss/tour
  faultgauge run fluss/stale-admin-reads --client java:1.0.0
  faultgauge run fluss/tour --dist ~/fluss/build-target --label commit=545c553
  faultgauge run fluss/steady --set duration=60s --set load.writes.rate=20000/s";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A built-in name, or the path of a scenario file
    pub scenario: String,
    #[command(flatten)]
    pub options: Options,
}

/// How to run any scenario.
#[derive(clap::Args)]
pub struct Options {
    /// The server's Maven version
    #[arg(long, conflicts_with = "dist")]
    version: Option<String>,
    /// Your own build: an unpacked distribution, or a folder of jars
    #[arg(long, value_name = "DIR")]
    dist: Option<String>,
    /// native, java:VERSION, java:PATH or exec:COMMAND
    #[arg(long)]
    client: Option<String>,
    /// Change one key of the scenario, such as load.writes.rate=500/s
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Override>,
    /// Name the build in reports, such as commit=545c553
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    label: Vec<(String, String)>,
    /// Fixes keys, values and drawn targets. Each repeat adds 1 [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run N times, each in a folder of its own under --out
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub repeat: Option<u32>,
    /// A new or empty folder for the results [default: one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Serve Prometheus metrics at this address. A bare port binds loopback
    #[arg(long, value_name = "ADDR", value_parser = parse_listen)]
    pub listen: Option<SocketAddr>,
}

impl Options {
    pub fn overrides(&self) -> Vec<Override> {
        let flags = [
            ("--version", Key::new(["cluster", "version"]), &self.version),
            ("--dist", Key::new(["cluster", "dist"]), &self.dist),
            ("--client", Key::new(["client"]), &self.client),
        ];
        let short = flags
            .into_iter()
            .filter_map(|(flag, key, value)| Some(Override::from_flag(flag, key, value.as_ref()?)));
        short.chain(self.set.iter().cloned()).collect()
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        self.label.iter().cloned().collect()
    }

    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000))
    }
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    let label = text
        .split_once('=')
        .filter(|(key, _)| !key.trim().is_empty());
    label
        .map(|(key, value)| (key.trim().to_owned(), value.to_owned()))
        .ok_or("write KEY=VALUE, such as commit=545c553")
}

fn parse_listen(text: &str) -> Result<SocketAddr, &'static str> {
    let bare_port = text
        .trim_start_matches(':')
        .parse()
        .ok()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    bare_port
        .or_else(|| text.to_socket_addrs().ok()?.next())
        .ok_or("write a port, or an address and a port such as 0.0.0.0:9464")
}

pub fn execute(scenario: &str, options: &Options, json: bool) -> Result<Exit, Failure> {
    options
        .out
        .as_deref()
        .map(folder::check_unused)
        .transpose()?;
    let prepared = Prepared::new(scenario, &options.overrides(), options.labels())?;
    if let Some(lack) = prepared.software.unmet_requirement(&prepared.plan)? {
        return Err(Failure::BadInput(format!(
            "{lack}. Name another build with --version or --dist"
        )));
    }
    let supervisor = Supervisor::new(options.listen, !prepared.plan.cluster.is_attached())?;
    let out = folder::create(options.out.as_deref(), &prepared.plan.scenario)?;
    let (repeats, first_seed) = (options.repeat.unwrap_or(1), options.seed());

    let mut summaries: Vec<Summary> = Vec::new();
    for number in (1..=repeats).take_while(|number| *number == 1 || !supervisor.is_interrupted()) {
        let seed = first_seed.wrapping_add((number - 1).into());
        let (folder, which) = match repeats {
            1 => (out.clone(), String::new()),
            _ => (
                out.join(format!(
                    "run-{number:0width$}",
                    width = repeats.to_string().len()
                )),
                format!(", run {number} of {repeats}"),
            ),
        };
        let plan = &prepared.plan;
        let build = format!("{} {}", plan.system.name, plan.cluster.build);
        terminal::note(format_args!(
            "{} on {}, seed {seed}{which}",
            plan.scenario,
            build.trim_end()
        ));
        let finished = supervisor.run(&prepared, seed, &folder)?;
        if !json {
            terminal::note("");
            terminal::result(format_args!(
                "{}\nReport: {}",
                finished.text.trim_end(),
                folder.join(folder::REPORT_FILE).display()
            ));
        }
        summaries.push(finished.summary);
    }

    match (json, repeats) {
        (true, 1) => terminal::json(&summaries[0]),
        (true, _) => terminal::json(&summaries),
        (false, 1) => {}
        (false, _) => terminal::result(format_args!("\n{}", tally(&summaries))),
    }
    let worst = summaries
        .iter()
        .map(|summary| summary.verdict)
        .max()
        .expect("the first run always starts");
    let exit = if supervisor.is_interrupted() {
        Exit::Interrupted
    } else {
        worst.into()
    };
    supervisor.close();
    Ok(exit)
}

pub fn tally(summaries: &[Summary]) -> String {
    let count = |verdict: Verdict| {
        summaries
            .iter()
            .filter(|summary| summary.verdict == verdict)
            .count()
    };
    let words = [
        (Verdict::Pass, "passed"),
        (Verdict::Fail, "failed"),
        (Verdict::Inconclusive, "inconclusive"),
        (Verdict::Error, "in error"),
    ];
    let parts: Vec<String> = words
        .iter()
        .filter(|(verdict, _)| count(*verdict) > 0)
        .map(|(verdict, word)| format!("{} {word}", count(*verdict)))
        .collect();
    format!("Of {} runs: {}.", summaries.len(), parts.join(", "))
}

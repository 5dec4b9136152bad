//! `exec`: the user's own commands inject, confirm and heal. The evidence is that `confirm` succeeds.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use faultgauge_record::Span;
use futures_util::future::join_all;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{FaultError, Holding, Kind, Turn};
use crate::{Node, Order, find_tool, keep_short};

const CONFIRM_EVERY: Duration = Duration::from_millis(250);
const PLACEHOLDERS: [&str; 5] = ["name", "role", "id", "host", "port"];

/// A shell's own `${word}` is matched too, so that it can be left alone.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\{([a-z][a-z0-9_]*)\}").expect("it is a valid pattern"));

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    inject: Vec<String>,
    confirm: Vec<String>,
    heal: Vec<String>,
    /// For each command.
    #[serde(default = "a_minute")]
    pub timeout: Span,
    /// Where the commands start.
    #[serde(default)]
    folder: PathBuf,
}

fn a_minute() -> Span {
    Span(Duration::from_secs(60))
}

impl Exec {
    /// Finds the folder and the programs, so that nothing is injected that could not be healed.
    /// An error names the key at fault.
    pub fn locate(&mut self, base: &Path) -> Result<(), (&'static str, String)> {
        if self.timeout.0.is_zero() {
            return Err(("timeout", "give a time-out above 0".to_owned()));
        }
        let folder = base.join(".").join(&self.folder);
        let found = folder.canonicalize().ok().filter(|found| found.is_dir());
        self.folder =
            found.ok_or_else(|| ("folder", format!("there is no folder {}", folder.display())))?;
        for (key, words) in [
            ("inject", &self.inject),
            ("confirm", &self.confirm),
            ("heal", &self.heal),
        ] {
            check(words, &self.folder).map_err(|why| (key, why))?;
        }
        Ok(())
    }
}

#[async_trait]
impl Kind for Exec {
    fn about(&self) -> String {
        let quoted = |word: &String| match word.contains(char::is_whitespace) {
            true => format!("'{word}'"),
            false => word.clone(),
        };
        let words: Vec<String> = self.inject.iter().map(quoted).collect();
        format!("run {}", words.join(" "))
    }

    fn holding(&self) -> Holding {
        Holding::Briefly
    }

    async fn run(&self, turn: &Turn<'_>) -> Result<(), FaultError> {
        let orders = |kind: &str, words: &[String]| -> Vec<Order> {
            let order = |node: &Node| Order {
                title: format!("the {kind} command for {}", node.name),
                words: fill(words, node, &self.folder),
                folder: self.folder.clone(),
                log: turn.lab.commands().log_of(turn.step, &node.name),
                limit: self.timeout,
            };
            turn.targets.iter().map(|node| order(node)).collect()
        };
        let mut heals = Vec::new();
        let inject_and_hold = async {
            for heal in orders("heal", &self.heal) {
                heals.push(turn.lab.commands().owe(turn.step, heal)?);
            }
            all_of(join_all(orders("inject", &self.inject).iter().map(Order::run)).await)?;
            let evidence =
                all_of(join_all(orders("confirm", &self.confirm).into_iter().map(confirm)).await)?;
            evidence
                .into_iter()
                .for_each(|text| turn.stage.evidence(text));
            turn.stage.injected();
            turn.stage.hold().await;
            Ok(())
        };
        let held = with_short_logs(turn, inject_and_hold).await;
        let mut results = with_short_logs(turn, join_all(heals)).await;
        results.push(held);
        all_of(results).map(drop).map_err(FaultError::NoEffect)
    }
}

/// What a command left running may print while the fault is held.
async fn with_short_logs<T>(turn: &Turn<'_>, work: impl Future<Output = T>) -> T {
    let log = |node: &Arc<Node>| keep_short(turn.lab.commands().log_of(turn.step, &node.name));
    tokio::select! {
        done = work => done,
        _ = join_all(turn.targets.iter().map(log)) => unreachable!("a step has a target"),
    }
}

/// A fault may take a while to show, so it is asked again until the time is up.
async fn confirm(order: Order) -> Result<String, String> {
    let deadline = Instant::now() + order.limit.0;
    loop {
        match order.run().await {
            Err(_) if Instant::now() + CONFIRM_EVERY < deadline => sleep(CONFIRM_EVERY).await,
            ended => return ended,
        }
    }
}

fn all_of<T>(results: Vec<Result<T, String>>) -> Result<Vec<T>, String> {
    let errors: Vec<String> = results
        .iter()
        .filter_map(|result| result.as_ref().err().cloned())
        .collect();
    results
        .into_iter()
        .collect::<Result<_, _>>()
        .map_err(|_| errors.join("; "))
}

fn check(words: &[String], folder: &Path) -> Result<(), String> {
    let name = words.first().ok_or("the command is empty")?;
    if words.iter().any(|word| word.contains('\0')) {
        return Err("a word holds a zero byte".to_owned());
    }
    let mut found = words
        .iter()
        .flat_map(|word| PLACEHOLDER.captures_iter(word));
    if let Some(unknown) = found.find(|it| it[1].is_empty() && !PLACEHOLDERS.contains(&&it[2])) {
        let known = PLACEHOLDERS.map(|name| format!("`{{{name}}}`")).join(", ");
        return Err(format!(
            "unknown placeholder `{}`, expected one of {known}",
            &unknown[0]
        ));
    }
    let mode = program(name, folder)
        .and_then(|path| path.metadata().ok())
        .filter(|file| file.is_file());
    match mode.map(|file| file.permissions().mode() & 0o111) {
        None => Err(format!(
            "there is no program `{name}`: the first word is one, and each argument is a word of its own"
        )),
        Some(0) => Err(format!("`{name}` is not executable")),
        Some(_) => Ok(()),
    }
}

fn program(name: &str, folder: &Path) -> Option<PathBuf> {
    if name.contains('/') {
        Some(folder.join(name))
    } else {
        find_tool(name)
    }
}

/// Each word stays one word, and no shell reads it.
fn fill(words: &[String], node: &Node, folder: &Path) -> Vec<String> {
    let place = node.place();
    let value = |found: &Captures<'_>| match (&found[1], &found[2]) {
        ("", "name") => place.name.clone(),
        ("", "role") => place.role.clone(),
        ("", "id") => place.id.to_string(),
        ("", "host") => match &node.remote {
            Some(remote) => remote.host.clone(),
            None => place.endpoint.ip().to_string(),
        },
        ("", "port") => place.endpoint.port().to_string(),
        _ => found[0].to_owned(),
    };
    let program = program(&words[0], folder)
        .map_or_else(|| words[0].clone(), |path| path.display().to_string());
    let arguments = words[1..]
        .iter()
        .map(|word| PLACEHOLDER.replace_all(word, value).into_owned());
    [program].into_iter().chain(arguments).collect()
}

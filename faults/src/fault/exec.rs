//! `exec`: the user's own commands inject, confirm and heal. The evidence is that `confirm` succeeds.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use faultgauge_record::Span;
use futures_util::future::join_all;
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{FaultError, Holding, Injection, Kind, Mistake};
use crate::lab::CommandError;
use crate::{Node, UserCommand, find_tool, keep_short};

const CONFIRM_EVERY: Duration = Duration::from_millis(250);
const PLACEHOLDERS: [&str; 5] = ["name", "role", "id", "host", "port"];

/// A shell's own `${word}` is matched too, so that it can be left alone.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\{([a-z][a-z0-9_]*)\}").expect("it is a valid pattern"));

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    inject: Vec<String>,
    confirm: Vec<String>,
    heal: Vec<String>,
    /// For each command.
    #[serde(default = "a_minute")]
    timeout: Span,
    /// Where the commands start.
    #[serde(default)]
    folder: PathBuf,
}

fn a_minute() -> Span {
    Span(Duration::from_secs(60))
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

    fn heals_outside_within(&self) -> Option<Duration> {
        Some(self.timeout.0)
    }

    /// Nothing may be injected that could not be healed.
    fn locate(&mut self, base: &Path) -> Result<(), Mistake> {
        Mistake::unless(
            !self.timeout.0.is_zero(),
            "timeout",
            "give a time-out above 0",
        )?;
        let folder = base.join(".").join(&self.folder);
        let found = folder.canonicalize().ok().filter(|found| found.is_dir());
        let missing = || Mistake::new("folder", format!("there is no folder {}", folder.display()));
        self.folder = found.ok_or_else(missing)?;
        check("inject", &self.inject, &self.folder)?;
        check("confirm", &self.confirm, &self.folder)?;
        check("heal", &self.heal, &self.folder)
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let orders = |kind: &str, words: &[String]| -> Vec<UserCommand> {
            let order = |node: &Node| UserCommand {
                title: format!("the {kind} command for {}", node.name),
                words: fill(words, node, &self.folder),
                folder: self.folder.clone(),
                log: injection.lab.commands().log_of(injection.step, &node.name),
                limit: self.timeout,
            };
            injection.targets.iter().map(|node| order(node)).collect()
        };
        let mut heals = Vec::new();
        let inject_and_hold = async {
            for heal in orders("heal", &self.heal) {
                heals.push(injection.lab.commands().owe(injection.step, heal)?);
            }
            all_of(join_all(orders("inject", &self.inject).iter().map(UserCommand::run)).await)?;
            let evidence =
                all_of(join_all(orders("confirm", &self.confirm).into_iter().map(confirm)).await)?;
            evidence
                .into_iter()
                .for_each(|text| injection.control.evidence(text));
            injection.control.injected();
            injection.control.hold().await;
            Ok(())
        };
        let held = with_short_logs(injection, inject_and_hold).await;
        let healed = with_short_logs(injection, join_all(heals)).await;
        let results = healed.into_iter().map(|it| it.map_err(FaultError::from));
        all_of(results.chain([held]).collect()).map(drop)
    }
}

/// What a command left running may print while the fault is held.
async fn with_short_logs<T>(injection: &Injection<'_>, work: impl Future<Output = T>) -> T {
    let log =
        |node: &Arc<Node>| keep_short(injection.lab.commands().log_of(injection.step, &node.name));
    tokio::select! {
        done = work => done,
        _ = join_all(injection.targets.iter().map(log)) => unreachable!("a step has a target"),
    }
}

/// A fault may take a while to show, so it is asked again until the time is up.
async fn confirm(order: UserCommand) -> Result<String, CommandError> {
    let deadline = Instant::now() + order.limit.0;
    loop {
        match order.run().await {
            Err(_) if Instant::now() + CONFIRM_EVERY < deadline => sleep(CONFIRM_EVERY).await,
            ended => return ended,
        }
    }
}

fn all_of<T, E: ToString>(results: Vec<Result<T, E>>) -> Result<Vec<T>, FaultError> {
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    let errors = Vec::from_iter(errors.map(E::to_string)).join("; ");
    let all: Result<Vec<T>, E> = results.into_iter().collect();
    all.map_err(|_| FaultError::NoEffect(errors))
}

fn check(key: &'static str, words: &[String], folder: &Path) -> Result<(), Mistake> {
    Mistake::unless(!words.is_empty(), key, "the command is empty")?;
    let has_zero = words.iter().any(|word| word.contains('\0'));
    Mistake::unless(!has_zero, key, "a word holds a zero byte")?;
    let mut found = words
        .iter()
        .flat_map(|word| PLACEHOLDER.captures_iter(word));
    if let Some(unknown) = found.find(|it| it[1].is_empty() && !PLACEHOLDERS.contains(&&it[2])) {
        let known = PLACEHOLDERS.map(|name| format!("`{{{name}}}`")).join(", ");
        let why = format!(
            "unknown placeholder `{}`, expected one of {known}",
            &unknown[0]
        );
        return Err(Mistake::new(key, why));
    }
    let name = &words[0];
    let mode = program(name, folder)
        .and_then(|path| path.metadata().ok())
        .filter(|file| file.is_file());
    let why = match mode.map(|file| file.permissions().mode() & 0o111) {
        None => format!(
            "there is no program `{name}`: the first word is one, and each argument is a word of its own"
        ),
        Some(0) => format!("`{name}` is not executable"),
        Some(_) => return Ok(()),
    };
    Err(Mistake::new(key, why))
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
        ("", "host") => match node.remote_host() {
            Some(host) => host.to_owned(),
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

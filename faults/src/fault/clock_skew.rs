//! `clock-skew`: shifts a server's wall clock, and leaves its monotonic one alone. The evidence is
//! that the server read the new offset, which it does only when it asks for the time.
//!
//! libfaketime is preloaded from the first start, and follows a file that holds the sum of the offsets.

use std::future::ready;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, io};

use async_trait::async_trait;
use faultgauge_record::{Span, TimeError};
use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::faketime::{self, copy_library, find_library, ignores_preloads};
use super::{FaultError, Injection, Kind, Mistake};
use crate::lab::node::Extension;
use crate::{Node, Place};

/// The library looks at its file once in each second, and never gives a time from an older look.
const TAKES_EFFECT_WITHIN: Duration = Duration::from_millis(1100);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClockSkew {
    by: Offset,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
struct Offset {
    millis: i64,
}

impl TryFrom<String> for Offset {
    type Error = TimeError;

    fn try_from(text: String) -> Result<Self, TimeError> {
        let (sign, length) = match text.strip_prefix('-') {
            Some(length) => (-1, length),
            None => (1, text.strip_prefix('+').unwrap_or(&text)),
        };
        let Span(length) = Span::try_from(length.to_owned())?;
        Ok(Self {
            millis: sign * length.as_millis() as i64,
        })
    }
}

impl From<Offset> for String {
    fn from(Offset { millis }: Offset) -> Self {
        let sign = if millis < 0 { '-' } else { '+' };
        format!(
            "{sign}{}",
            Span(Duration::from_millis(millis.unsigned_abs()))
        )
    }
}

#[async_trait]
impl Kind for ClockSkew {
    fn about(&self) -> String {
        format!("shift the clock by {}", String::from(self.by))
    }

    fn check(&self) -> Result<(), Mistake> {
        Mistake::unless(
            self.by.millis != 0,
            "by",
            "give a millisecond or more, such as \"+60s\" or \"-10m\"",
        )
    }

    fn obstacle(&self, program: Option<&Path>) -> Option<String> {
        let missing =
            || "libfaketime is not installed: `faultgauge doctor` gives the fix".to_owned();
        program
            .and_then(ignores_preloads)
            .or_else(|| find_library().is_none().then(missing))
            .or_else(|| faketime::breaks(program?))
    }

    fn prepare(&self, node: &Node) -> Result<(), FaultError> {
        shift(node, 0)?;
        copy_library(&library_file(node)).map_err(FaultError::on(node, "copy the libfaketime"))
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let shift_all = async |millis: i64| {
            try_join_all(injection.targets.iter().map(async |node| {
                shift(node, millis)?;
                let read = async {
                    while !has_read(node) {
                        sleep(Duration::from_millis(10)).await;
                    }
                };
                let _ = timeout(TAKES_EFFECT_WITHIN, read).await;
                Ok::<_, FaultError>(has_read(node))
            }))
            .await
        };
        if let Some(why) = injection.targets.iter().find_map(|node| is_deaf(node)) {
            return Err(FaultError::NoEffect(why));
        }
        let mut read = shift_all(self.by.millis).await?;
        injection.control.injected();
        let was_read = read.contains(&true);
        injection
            .hold(|| ready(was_read || injection.targets.iter().any(|node| has_read(node))))
            .await;
        for (node, read) in injection.targets.iter().zip(&mut read) {
            *read |= has_read(node);
        }
        shift_all(-self.by.millis).await?;
        let readers = injection.targets.iter().zip(read).filter(|(_, read)| *read);
        let lines = readers.map(|(node, _)| {
            format!(
                "{} read a clock that was off by {}",
                node.name,
                String::from(self.by)
            )
        });
        injection.record_evidence(lines, "no target asked for the time meanwhile")
    }
}

/// The sum of a server's offsets, in milliseconds.
#[derive(Default)]
struct Clock(AtomicI64);

impl Extension for Clock {
    fn before_start(self: Arc<Self>, node: &Node, command: &mut Command) -> io::Result<()> {
        let (library, offset) = (library_file(node), offset_file(node));
        faketime::preload(command.as_std_mut(), &library, &offset);
        Ok(())
    }
}

/// Says why the process that serves clients cannot feel a shift. A script may have started a program
/// that the plan could not see, and the script's own look at the clock would prove nothing.
fn is_deaf(node: &Node) -> Option<String> {
    let mut listeners = node.listeners().into_iter();
    let server = listeners.find(|(port, _)| *port == node.endpoint().port());
    let pid = server
        .map(|(_, pid)| pid)
        .or(node.pid().map(|pid| pid as i32))?;
    let program = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).ok()?;
    let is_bare = server.is_some() && !maps.is_empty() && !maps.contains("libfaketime");
    let bare = || format!("{} was started without its LD_PRELOAD", program.display());
    ignores_preloads(&program).or_else(|| is_bare.then(bare))
}

fn library_file(node: &Node) -> PathBuf {
    node.place().scratch("libfaketime.so")
}

fn offset_file(node: &Node) -> PathBuf {
    node.place().scratch("clock")
}

fn shift(node: &Node, millis: i64) -> Result<(), FaultError> {
    let sum = node
        .extension::<Clock>()
        .0
        .fetch_add(millis, Ordering::Relaxed)
        + millis;
    let file = offset_file(node);
    Place::write_scratch(&file, &format!("{:+.3}\n", sum as f64 / 1000.0))
        .map_err(FaultError::on(node, "set the clock"))
}

/// A file starts out as never read.
fn has_read(node: &Node) -> bool {
    let read_at = offset_file(node)
        .metadata()
        .and_then(|file| file.accessed());
    read_at.is_ok_and(|time| time != UNIX_EPOCH)
}

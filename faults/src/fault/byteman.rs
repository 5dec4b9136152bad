//! Talks to the Byteman agent inside a server's JVM, which takes one text command per connection.

use std::io;
use std::time::Duration;

use faultgauge_record::{Longhand, Shorthand};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::FaultError;
use super::injection::PATIENCE;
use crate::Node;

/// Where each server's agent has to listen.
pub const AGENT_PORT: u16 = 9091;

const ANSWERS_WITHIN: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: u64 = 16 << 20;

/// A method of a server's own code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Method {
    pub class: String,
    pub method: String,
    /// A Byteman condition. Only the calls for which it holds are affected.
    pub when: Option<String>,
    /// Acts when the method has done its work, in place of before.
    #[serde(default)]
    pub at_exit: bool,
}

/// One of the system's points by name, or a method that the scenario spells out.
pub type Point = Shorthand<String, Method>;

impl Longhand for Method {
    const EXPECTED: &str = "the name of a point, or a table with `class` and `method`";
}

pub(super) fn name_of(point: &Point) -> String {
    match point {
        Point::Short(name) => name.clone(),
        Point::Table(Method { class, method, .. }) => {
            format!("{}.{method}", class.rsplit('.').next().unwrap_or_default())
        }
    }
}

#[derive(Clone)]
pub(super) struct Rule {
    name: String,
    pub text: String,
}

/// What the agent knows of a loaded rule. It answers `OK` to any rule at all, so that proves nothing.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum RuleState {
    Absent,
    /// No loaded class has the method.
    Unmatched,
    Injected,
    /// Its condition or its action does not compile.
    Broken,
}

impl Rule {
    /// The `conditions` are tried in order after the method's own, up to the first that fails.
    pub fn new(name: String, method: &Method, conditions: &[String], action: &str) -> Self {
        // A line break would end the clause and begin another.
        let one_line = |text: &str| text.replace(['\n', '\r'], " ");
        let conditions: Vec<String> = (method.when.iter().chain(conditions))
            .map(|condition| format!(" AND ({})", one_line(condition)))
            .collect();
        let text = format!(
            "RULE {name}\nCLASS {}\nMETHOD {}\nAT {}\nIF true{}\nDO {action}\nENDRULE",
            one_line(&method.class),
            one_line(&method.method),
            if method.at_exit { "EXIT" } else { "ENTRY" },
            conditions.concat(),
        );
        Self { name, text }
    }

    pub async fn load(&self, node: &Node) -> Result<(), FaultError> {
        let answer = self.send_script(node, "LOAD").await?;
        if answer
            .lines()
            .any(|line| line.starts_with("ERROR") || line.starts_with("EXCEPTION"))
        {
            let answer = answer.lines().take(3).collect::<Vec<&str>>().join(" ");
            return Err(FaultError::NoEffect(format!(
                "the agent of {} refused the rule: {answer}",
                node.name
            )));
        }
        Ok(())
    }

    pub async fn unload(&self, node: &Node) -> Result<(), FaultError> {
        self.send_script(node, "DELETE").await.map(drop)
    }

    pub async fn state(&self, node: &Node) -> Result<RuleState, FaultError> {
        Ok(self.state_in(&ask(node, "LIST\n").await?))
    }

    fn state_in(&self, listing: &str) -> RuleState {
        let mut own = listing.lines();
        if !own.any(|line| line.strip_prefix("RULE ") == Some(&self.name)) {
            return RuleState::Absent;
        }
        let own: Vec<&str> = own.take_while(|line| !line.starts_with("RULE ")).collect();
        if own.iter().any(|line| line.contains("failed to compile")) {
            RuleState::Broken
        } else if own.iter().any(|line| line.starts_with("trigger method:")) {
            RuleState::Injected
        } else {
            RuleState::Unmatched
        }
    }

    async fn send_script(&self, node: &Node, verb: &str) -> Result<String, FaultError> {
        ask(
            node,
            &format!(
                "{verb}\nSCRIPT {}\n{}\nENDSCRIPT\nEND{verb}\n",
                self.name, self.text
            ),
        )
        .await
    }
}

async fn ask(node: &Node, command: &str) -> Result<String, FaultError> {
    let exchange = async {
        let pid = node.pid();
        let mut stream = loop {
            match TcpStream::connect((*node.endpoint().ip(), AGENT_PORT)).await {
                // The agent of a JVM that has only just started does not listen yet.
                Err(_) if pid.is_some() && node.pid() == pid && !node.is_ready() => {
                    sleep(Duration::from_millis(50)).await;
                }
                connected => break connected?,
            }
        };
        stream.write_all(command.as_bytes()).await?;
        let mut answer = Vec::new();
        stream
            .take(MAX_ANSWER_BYTES)
            .read_to_end(&mut answer)
            .await?;
        whole(&answer)
    };
    within_waking(node, ANSWERS_WITHIN, exchange)
        .await
        .unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
        .map_err(|cause| FaultError::Agent {
            node: node.name.clone(),
            cause,
        })
}

/// `None` if the work takes the server longer than this. Time that it spends paused does not count.
pub(super) async fn within_waking<T>(
    node: &Node,
    limit: Duration,
    work: impl Future<Output = T>,
) -> Option<T> {
    const TICK: Duration = Duration::from_millis(100);
    let mut work = std::pin::pin!(work);
    let (mut awake, mut paused) = (Duration::ZERO, Duration::ZERO);
    while awake < limit && paused < PATIENCE {
        match timeout(TICK, &mut work).await {
            Ok(done) => return Some(done),
            Err(_) if node.is_frozen() => paused += TICK,
            Err(_) => awake += TICK,
        }
    }
    None
}

/// The agent ends each answer with `OK`. Without that, a rule may not have been unloaded.
fn whole(answer: &[u8]) -> io::Result<String> {
    let answer = String::from_utf8_lossy(answer);
    if answer.lines().next_back() != Some("OK") {
        let why = format!(
            "its answer breaks off, or is over {} MiB",
            MAX_ANSWER_BYTES >> 20
        );
        return Err(io::Error::other(why));
    }
    Ok(answer.into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_rule_is_not_credited_with_its_neighbours_trigger() {
        let method = Method {
            class: "C".into(),
            method: "m".into(),
            when: None,
            at_exit: false,
        };
        let rule = |name: &str| Rule::new(name.into(), &method, &[], "delay(1)");
        let listing = "RULE a\nENDRULE\nRULE a-2\nENDRULE\ntrigger method: C.m() void\n\
                       RULE b\nENDRULE\ntrigger method: C.m() void\nfailed to compile\nOK\n";
        assert_eq!(rule("a").state_in(listing), RuleState::Unmatched);
        assert_eq!(rule("a-2").state_in(listing), RuleState::Injected);
        assert_eq!(rule("b").state_in(listing), RuleState::Broken);
        assert_eq!(rule("c").state_in(listing), RuleState::Absent);
    }

    #[test]
    fn an_answer_that_breaks_off_is_an_error() {
        assert!(whole(b"uninstall RULE \xff\nOK\n").is_ok());
        for answer in [
            "",
            "uninstall RULE a\n",
            "OK\nRULE a",
            "HTTP/1.1 200 OK\r\n",
        ] {
            assert!(whole(answer.as_bytes()).is_err(), "{answer}");
        }
    }

    proptest! {
        #[test]
        fn text_begins_no_clause_and_fakes_no_listing(
            [class, method, when] in prop::array::uniform3("(\n|\r|\"|;|é| |RULE a|ENDRULE|ENDSCRIPT|trigger method:){0,6}"),
            noise in any::<Vec<u8>>(),
        ) {
            let method = Method { class, method, when: Some(when.clone()), at_exit: false };
            let rule = Rule::new("a".into(), &method, &[when], "delay(1)");
            let clauses = rule.text.split(['\n', '\r']).flat_map(|line| line.split(' ').next());
            prop_assert!(clauses.eq(["RULE", "CLASS", "METHOD", "AT", "IF", "DO", "ENDRULE"]));
            let listing = [&noise, &b"\n"[..], rule.text.as_bytes(), b"\nOK\n"].concat();
            prop_assert_eq!(rule.state_in(&whole(&listing).unwrap()), RuleState::Unmatched);
        }
    }
}

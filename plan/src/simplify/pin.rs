//! Writes into a scenario what chance decided in one run of it, so that other seeds do the same.

use faultgauge_record::Shorthand;

use super::steps;
use crate::input::{Document, InputError, Key, Words};
use crate::plan::default_checks;
use crate::spec::scenario::Scenario;
use crate::spec::selector::Selector;
use crate::spec::step::{Step, StepKind, Wait, WaitForLine};

/// A step that began in the run. A fault counts only if it did not miss.
pub struct Played {
    pub step: String,
    pub nodes: Vec<String>,
    /// The template of the log statement that it met.
    pub statement: Option<String>,
}

impl Document {
    /// Of its own checks, only this one stays. Of its steps, only those that were played do.
    pub fn pinned(&self, check: &str, played: &[Played]) -> Result<Self, InputError> {
        let mut scenario = self.scenario()?;
        scenario.check.retain(|name, own| {
            name == check
                || matches!(own, Shorthand::Short(_))
                || default_checks::named(name).is_some()
        });
        for Played {
            step: name,
            nodes,
            statement,
        } in played
        {
            match scenario
                .step
                .get_mut(name)
                .map(|step| (step.every, &mut step.kind))
            {
                Some((None, StepKind::Fault(fault))) => {
                    let by_seed = |word: &String| {
                        matches!(
                            Selector::parse(word),
                            Some(Selector::Some { .. } | Selector::Minority(_))
                        )
                    };
                    if fault
                        .nodes
                        .as_ref()
                        .is_some_and(|it| it.0.iter().all(by_seed))
                        && !nodes.is_empty()
                    {
                        fault.nodes = Some(Words(nodes.clone()));
                    }
                }
                Some((None, StepKind::Wait(wait))) => {
                    if let (Wait::Statement(own), Some(template)) = (&wait.wait, statement) {
                        let log = Key::default().read(pattern_of(template));
                        let (log, nodes) = (log.map_err(|it| self.explain(it))?, own.nodes.clone());
                        wait.wait = Wait::Line(WaitForLine { log, nodes });
                    }
                }
                _ => {}
            }
        }
        let whole = self.standalone(&scenario)?;
        let was_played = |name: &str| played.iter().any(|it| it.step == name);
        let missed_aims = missed_aims(&mut scenario, played);
        steps::drop_all(&mut scenario, |name, step: &Step| {
            (!was_played(name) && !step.is_quiet_spell()) || missed_aims.iter().any(|it| it == name)
        });
        let shorter = self.standalone(&scenario)?;
        Ok(if crate::Plan::new(&shorter).is_ok() {
            shorter
        } else {
            whole
        })
    }
}

/// Turns each wait that met no statement into the time that it took, and the server that it chose.
fn missed_aims(scenario: &mut Scenario, played: &[Played]) -> Vec<String> {
    let mut names = Vec::new();
    for Played {
        step: name, nodes, ..
    } in played
    {
        if let Some(Step {
            at: Some(at),
            kind: StepKind::Wait(wait),
            ..
        }) = scenario.step.get_mut(name)
            && let Wait::Statement(own) = &mut wait.wait
        {
            at.offset += wait.timeout.map_or(0, |it| it.0.as_micros() as u64);
            own.nodes = Some(Words(nodes.clone()));
            names.push(name.clone());
        }
    }
    names
}

/// A template has `*` for what varies. Its start is enough to tell the statement.
fn pattern_of(template: &str) -> String {
    const ENOUGH: usize = 60;
    let mut spaces = template.match_indices(' ').map(|(place, _)| place);
    let start = &template[..spaces.find(|it| *it >= ENOUGH).unwrap_or(template.len())];
    let parts = start.trim_matches(['*', ' ', '…']).split('*');
    Vec::from_iter(parts.map(|part| regex::escape(part).replace(r"\-", "-"))).join(".*")
}

//! What each name resolves to, and how often the answer was wrong. No clock and no I/O.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a fault does to a name.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Defect {
    /// It keeps the address that it has now.
    Stale,
    /// It does not exist.
    Missing,
}

pub struct Zone(BTreeMap<String, Record>);

struct Record {
    /// Where the server is.
    actual: Ipv4Addr,
    /// What the name says when no fault is on.
    published: Ipv4Addr,
    /// Wrong answers that were the lag's doing, since the name last followed.
    late: u64,
    /// Oldest first.
    faults: Vec<Spoiled>,
}

struct Spoiled {
    step: String,
    answer: Option<Ipv4Addr>,
    /// Answers that would have been different without it.
    wrong: u64,
}

impl Record {
    fn address(&self) -> Ipv4Addr {
        let frozen = self.faults.iter().find_map(|fault| fault.answer);
        frozen.unwrap_or(self.published)
    }

    fn answer(&self) -> Option<Ipv4Addr> {
        let exists = self.faults.iter().all(|fault| fault.answer.is_some());
        exists.then(|| self.address())
    }
}

impl Zone {
    pub(super) fn new(addresses: impl Iterator<Item = (String, Ipv4Addr)>) -> Self {
        let record = |address| Record {
            actual: address,
            published: address,
            late: 0,
            faults: Vec::new(),
        };
        Self(
            addresses
                .map(|(name, address)| (name, record(address)))
                .collect(),
        )
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.get(name).and_then(Record::answer).is_some()
    }

    /// Where the server really is, which is what the harness's own readings are told.
    pub(super) fn actual(&self, name: &str) -> Option<Ipv4Addr> {
        Some(self.0.get(name)?.actual)
    }

    /// Answers a query for an address, and counts it if the answer is wrong.
    pub(super) fn resolve(&mut self, name: &str) -> Option<Ipv4Addr> {
        let record = self.0.get_mut(name)?;
        let answer = record.answer();
        if answer == Some(record.actual) {
            return answer;
        }
        if answer == Some(record.published) {
            record.late += 1;
        } else {
            let causes = record
                .faults
                .iter_mut()
                .filter(|fault| fault.answer == answer);
            causes.for_each(|fault| fault.wrong += 1);
        }
        answer
    }

    pub(super) fn moved(&mut self, name: &str, address: Ipv4Addr) {
        self.record(name).actual = address;
    }

    /// Returns how many queries the lag has misled.
    pub(super) fn publish(&mut self, name: &str, address: Ipv4Addr) -> u64 {
        let record = self.record(name);
        record.published = address;
        std::mem::take(&mut record.late)
    }

    /// Returns the answer that the step forces.
    pub fn spoil(&mut self, name: &str, step: &str, defect: Defect) -> Option<Ipv4Addr> {
        let record = self.record(name);
        let answer = (defect == Defect::Stale).then(|| record.address());
        record.faults.push(Spoiled {
            step: step.to_owned(),
            answer,
            wrong: 0,
        });
        answer
    }

    pub(crate) fn has_misled(&self, step: &str) -> bool {
        let mut faults = self.0.values().flat_map(|record| &record.faults);
        faults.any(|fault| fault.step == step && fault.wrong > 0)
    }

    /// Ends this step's fault alone, and returns how many queries it has misled.
    pub fn mend(&mut self, name: &str, step: &str) -> u64 {
        let own = self
            .record(name)
            .faults
            .extract_if(.., |fault| fault.step == step);
        own.map(|fault| fault.wrong).sum()
    }

    fn record(&mut self, name: &str) -> &mut Record {
        self.0.get_mut(name).expect("every server has a name")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
    const NEW: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 2);

    fn zone() -> Zone {
        Zone::new([("a".to_owned(), OLD)].into_iter())
    }

    #[test]
    fn a_stale_name_misleads_only_once_it_should_have_followed() {
        let mut zone = zone();
        zone.spoil("a", "stuck", Defect::Stale);
        assert_eq!(zone.resolve("a"), Some(OLD));
        zone.moved("a", NEW);
        assert_eq!([zone.resolve("a"), zone.resolve("a")], [Some(OLD); 2]);
        assert_eq!(zone.publish("a", NEW), 2);
        assert_eq!(zone.resolve("a"), Some(OLD));
        assert_eq!(zone.mend("a", "stuck"), 1);
        assert_eq!(zone.resolve("a"), Some(NEW));
    }

    #[test]
    fn faults_overlap_and_each_heals_only_itself() {
        let mut zone = zone();
        zone.spoil("a", "gone", Defect::Missing);
        zone.spoil("a", "stuck", Defect::Stale);
        zone.moved("a", NEW);
        zone.publish("a", NEW);
        zone.spoil("a", "later", Defect::Stale);
        assert_eq!((zone.has("a"), zone.resolve("a")), (false, None));
        assert_eq!(zone.mend("a", "gone"), 1);
        assert_eq!(zone.mend("a", "stuck"), 0);
        assert_eq!(zone.resolve("a"), Some(OLD));
        assert_eq!(zone.mend("a", "later"), 1);
        assert_eq!(zone.resolve("a"), Some(NEW));
    }
}

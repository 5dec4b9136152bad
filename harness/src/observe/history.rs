//! Records the states of buckets, whichever source or log tells of them, and only when they change.
//!
//! Records `Buckets`.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use faultgauge_record::{BucketState, Event, Micros, Sink, clipped};
use regex::Captures;

/// A load may create tables without end.
const MOST_BUCKETS: usize = 100_000;
const MOST_REPLICAS: usize = 64;
const LONGEST_NAME: usize = 200;
const STATES_PER_EVENT: usize = 1000;

pub struct BucketHistory {
    /// The names of the servers that hold data, by their ids.
    servers: HashMap<String, String>,
    latest: Mutex<HashMap<String, BucketState>>,
    sink: Arc<dyn Sink>,
}

impl BucketHistory {
    pub fn new(servers: HashMap<String, String>, sink: Arc<dyn Sink>) -> Self {
        Self {
            servers,
            latest: Mutex::default(),
            sink,
        }
    }

    pub fn now(&self) -> Micros {
        self.sink.clock().now()
    }

    /// The names of its in-sync replicas, as last seen.
    pub fn isr_of(&self, bucket: &str) -> Vec<String> {
        self.latest()
            .get(bucket)
            .map(|it| it.isr.clone())
            .unwrap_or_default()
    }

    /// Those that have not been dropped, as last seen.
    pub fn states(&self) -> Vec<BucketState> {
        self.latest()
            .values()
            .filter(|it| !it.dropped)
            .cloned()
            .collect()
    }

    /// Servers may be given by id or by name.
    pub fn record(&self, states: impl IntoIterator<Item = BucketState>) {
        let mut latest = self.latest();
        let mut news = Vec::new();
        for state in states.into_iter().map(|state| self.tidied(state)) {
            let is_news = match latest.get(&state.name) {
                Some(old) => {
                    (&old.leader, &old.isr, old.epoch, old.dropped)
                        != (&state.leader, &state.isr, state.epoch, state.dropped)
                }
                None => !state.dropped && latest.len() < MOST_BUCKETS,
            };
            if is_news {
                latest.insert(state.name.clone(), state.clone());
                news.push(state);
            }
        }
        for states in news.chunks(STATES_PER_EVENT) {
            self.sink.event(Event::Buckets(states.to_vec()));
        }
    }

    /// These are all that there are, so any other has been dropped.
    pub fn record_all(&self, states: Vec<BucketState>) {
        let there: HashSet<&str> = states.iter().map(|state| state.name.as_str()).collect();
        let dropped = |name: &String| BucketState {
            at: self.now(),
            name: name.clone(),
            dropped: true,
            ..BucketState::default()
        };
        let gone = |name: &&String| !there.contains(name.as_str());
        let gone = Vec::from_iter(self.latest().keys().filter(gone).map(dropped));
        self.record(gone.into_iter().chain(states));
    }

    /// What the line does not capture stays as it was.
    pub fn record_line(&self, found: &Captures<'_>) {
        let group = |name| found.name(name).map(|text| text.as_str());
        let (Some(data), Some(bucket)) = (group("data"), group("bucket")) else {
            return;
        };
        let name = format!("{data}/{bucket}");
        let old = self.latest().get(&name).cloned().unwrap_or_default();
        let members = |list: &str| {
            let members = list.split([',', ' ']).filter(|it| !it.is_empty());
            members.map(str::to_owned).collect()
        };
        self.record([BucketState {
            at: self.now(),
            name,
            key: group("key").map(str::to_owned),
            leader: group("leader").map(str::to_owned).or(old.leader),
            isr: group("isr").map_or(old.isr, members),
            epoch: group("epoch").and_then(|it| it.parse().ok()).or(old.epoch),
            dropped: false,
        }]);
    }

    fn latest(&self) -> MutexGuard<'_, HashMap<String, BucketState>> {
        self.latest.lock().expect("no holder panics")
    }

    /// A negative id is how systems say "nobody", and the order of an ISR means nothing.
    fn tidied(&self, state: BucketState) -> BucketState {
        let short = |text: &str| clipped(text, LONGEST_NAME);
        let name_of = |id: &String| (self.servers.get(id).cloned()).unwrap_or_else(|| short(id));
        let is_someone = |id: &&String| !id.is_empty() && !id.starts_with('-');
        let isr = state.isr.iter().filter(is_someone).take(MOST_REPLICAS);
        let mut isr = Vec::from_iter(isr.map(name_of));
        isr.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        isr.dedup();
        BucketState {
            name: short(&state.name),
            key: state.key.as_deref().map(short),
            leader: state.leader.as_ref().filter(is_someone).map(name_of),
            isr,
            ..state
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use faultgauge_plan::{Document, Kind, read_system};
    use faultgauge_record::{Clock, Operations};

    use super::*;

    /// Keeps each state as "name leader [isr] epoch".
    #[derive(Default)]
    pub struct Told(Mutex<Vec<String>>);

    impl Told {
        pub fn history(role: &str) -> (Arc<Self>, BucketHistory) {
            let told = Arc::new(Self::default());
            let servers = (1..=3).map(|id| (id.to_string(), format!("{role}-{id}")));
            (told.clone(), BucketHistory::new(servers.collect(), told))
        }

        pub fn take(&self) -> Vec<String> {
            std::mem::take(&mut self.0.lock().unwrap())
        }
    }

    impl Sink for Told {
        fn clock(&self) -> Clock {
            Clock::start()
        }

        fn event(&self, event: Event) {
            let Event::Buckets(states) = event else {
                return;
            };
            self.0.lock().unwrap().extend(states.iter().map(|it| {
                let leader = it.leader.as_deref().unwrap_or("none");
                match it.dropped {
                    true => format!("{} dropped", it.name),
                    false => format!("{} {leader} [{}] {:?}", it.name, it.isr.join(" "), it.epoch),
                }
            }));
        }

        fn operations(&self, _: Operations) {}
    }

    #[test]
    fn the_lines_of_kafkas_controller_give_a_partitions_history() {
        let kafka = Document::open(Kind::System, "kafka", "".as_ref()).unwrap();
        let kafka = read_system(&kafka).unwrap();
        let (told, history) = Told::history("broker");
        let change = |what| format!("partition change for my-t-0 with topic ID x_1: {what}");
        for line in [
            "Replayed PartitionRecord for new partition my-t-0 with topic ID x_1 and \
             PartitionRegistration(replicas=[3, 1, 2], isr=[3, 1, 2], elr=[], leader=3, \
             leaderRecoveryState=RECOVERED, leaderEpoch=0, partitionEpoch=0)."
                .to_owned(),
            change("isr: [3, 1, 2] -> [1, 3], partitionEpoch: 0 -> 1"),
            change("isr: [1, 3] -> [3, 1], partitionEpoch: 1 -> 2"),
            change("isr: [1, 3] -> [1], elr: [] -> [3], leader: 3 -> 1, leaderEpoch: 0 -> 1"),
            change("leader: 1 -> -1, leaderEpoch: 1 -> 2, partitionEpoch: 3 -> 4"),
        ] {
            let patterns = kafka.buckets.logs.iter().map(|name| &kafka.log[name]);
            let found = patterns.flat_map(|pattern| pattern.events(&line));
            found.for_each(|found| history.record_line(&found));
        }
        assert_eq!(
            told.take(),
            [
                "my-t/0 broker-3 [broker-1 broker-2 broker-3] Some(0)",
                "my-t/0 broker-3 [broker-1 broker-3] Some(0)",
                "my-t/0 broker-1 [broker-1] Some(1)",
                "my-t/0 none [broker-1] Some(2)",
            ]
        );
    }
}

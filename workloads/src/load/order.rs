//! Which of the writes to a key it may show, when a load writes its keys more than once.
//!
//! Writes in flight together may land in any order, and one whose outcome is unknown at any later time.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use faultgauge_record::Outcome;

use crate::schema::{Merge, is_late};
use crate::{OpKind, Workload};

/// One more than a number below which every write had ended before an acknowledged write to the
/// key was sent. `None` until the key has such a write.
pub(super) type Floor = Option<NonZeroU64>;

pub(super) fn is_below(write: u64, floor: Floor) -> bool {
    NonZeroU64::new(write + 1) < floor
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Whole,
    Partial,
    Delete,
}

/// Each list is by place, and is kept only for a load that needs it.
#[derive(Clone, Default)]
pub(super) struct Order {
    floors: Vec<Floor>,
    /// Of the columns that an update leaves as they are.
    rest_floors: Option<Vec<Floor>>,
    deletes: Option<Vec<Deletes>>,
    /// The first acknowledged write, and the last that was in flight with it.
    firsts: Option<Vec<Option<(u64, u64)>>>,
    /// The highest acknowledged version.
    versions: Option<Vec<u64>>,
    /// The acknowledged writes, and those whose outcome is unknown.
    counts: Option<Vec<[u64; 2]>>,
}

#[derive(Clone, Copy, Default)]
struct Deletes {
    in_flight: u32,
    has_unknown: bool,
    /// The last acknowledged one, and its floor.
    last: Option<(u64, NonZeroU64)>,
}

fn slot<T: Default + Clone>(list: &mut Vec<T>, place: u64) -> &mut T {
    list.resize(list.len().max(place as usize + 1), T::default());
    &mut list[place as usize]
}

fn get<T: Default + Copy>(list: &[T], place: u64) -> T {
    list.get(place as usize).copied().unwrap_or_default()
}

fn version(write: u64) -> u64 {
    if is_late(write) { 0 } else { write + 1 }
}

impl Order {
    pub fn new(load: &Workload) -> Self {
        let (schema, merge) = (load.schema(), load.data.as_ref().map(|it| &it.merge));
        Self {
            floors: Vec::new(),
            rest_floors: load
                .ops
                .iter()
                .any(|(op, _)| load.is_partial(op))
                .then(Vec::new),
            deletes: load.plans(&OpKind::Delete).then(Vec::new),
            firsts: (merge == Some(&Merge::FirstRow)).then(Vec::new),
            versions: schema.is_some_and(|it| it.has_version()).then(Vec::new),
            counts: schema.is_some_and(|it| it.has_sum()).then(Vec::new),
        }
    }

    pub fn places(&self) -> u64 {
        self.floors.len() as u64
    }

    pub fn expect_delete(&mut self, place: u64) {
        slot(self.deletes.get_or_insert_default(), place).in_flight += 1;
    }

    /// Takes the writes in order. Every write below `ended` had ended when this one was sent.
    pub fn push(&mut self, place: u64, (write, kind): (u64, Kind), outcome: Outcome, ended: u64) {
        let (is_ok, floor) = (
            outcome == Outcome::Ok,
            NonZeroU64::MIN.saturating_add(ended),
        );
        let rest = self.rest_floors.as_mut().filter(|_| kind != Kind::Partial);
        for floors in [&mut self.floors].into_iter().chain(rest) {
            let own = slot(floors, place);
            *own = is_ok.then_some(floor).or(*own);
        }
        if let Some(deletes) = self.deletes.as_mut().filter(|_| kind == Kind::Delete) {
            let own = slot(deletes, place);
            own.in_flight -= 1;
            own.has_unknown |= outcome == Outcome::Unknown;
            own.last = is_ok.then_some((write, floor)).or(own.last);
        }
        if let Some(firsts) = &mut self.firsts {
            match slot(firsts, place) {
                Some((first, last)) if *first >= ended => *last = write,
                own @ None if is_ok => *own = Some((write, write)),
                _ => {}
            }
        }
        if let Some(versions) = self.versions.as_mut().filter(|_| is_ok) {
            let own = slot(versions, place);
            *own = version(write).max(*own);
        }
        if let Some(counts) = self.counts.as_mut().filter(|_| outcome != Outcome::Failed) {
            slot(counts, place)[usize::from(!is_ok)] += 1;
        }
    }

    pub fn floor(&self, place: u64) -> Floor {
        get(&self.floors, place)
    }

    pub fn rest_floor(&self, place: u64) -> Floor {
        get(self.rest_floors.as_ref()?, place)
    }

    /// That of the key's last acknowledged delete.
    pub fn delete_floor(&self, place: u64) -> Floor {
        get(self.deletes.as_ref()?, place)
            .last
            .map(|(_, floor)| floor)
    }

    /// Whether a delete may have come after the acknowledged writes that give this floor.
    pub fn may_be_deleted(&self, place: u64, floor: Floor) -> bool {
        let own = self
            .deletes
            .as_ref()
            .map(|it| get(it, place))
            .unwrap_or_default();
        own.in_flight > 0 || own.has_unknown || own.last.is_some_and(|(it, _)| !is_below(it, floor))
    }

    /// Whether the key cannot show this write once all have ended.
    pub fn excludes(&self, place: u64, write: u64, is_acknowledged: bool) -> bool {
        match (&self.firsts, &self.versions) {
            (Some(firsts), _) => get(firsts, place).is_some_and(|(_, last)| write > last),
            (_, Some(versions)) => version(write) < get(versions, place),
            _ => is_acknowledged && is_below(write, self.floor(place)),
        }
    }

    /// How many of the key's writes may have been applied.
    pub fn applied(&self, place: u64) -> Option<RangeInclusive<u64>> {
        let [acknowledged, unknown] = get(self.counts.as_ref()?, place);
        Some(acknowledged..=acknowledged + unknown)
    }
}

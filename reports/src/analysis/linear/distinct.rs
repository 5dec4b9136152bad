//! The check for a register to which no value is written twice, in O(n log n), after Gibbons and
//! Korach, "Testing shared memories" (1997).
//!
//! Each value then names its writer. A write, the compare-and-sets that follow from it and the reads
//! of their values form a *chain*, which any order must keep together and in sequence. So there is an
//! order unless a chain contradicts the clock, or two chains must each come before the other.

use super::register::{Action, Conflict, ConflictKind, EMPTY, Register, ValueId};

pub fn applies(register: &Register) -> bool {
    let mut written = vec![false; register.values()];
    written[EMPTY] = true;
    let mut writers = register.actions.iter().filter(|a| !a.effect.only_reads());
    writers.all(|action| !std::mem::replace(&mut written[action.effect.leaves], true))
}

/// The actions of a set that decide what it must precede and follow.
#[derive(Clone, Copy)]
struct Span<'a> {
    first_to_end: &'a Action,
    last_to_start: &'a Action,
}

impl<'a> Span<'a> {
    fn of(action: &'a Action) -> Self {
        Self {
            first_to_end: action,
            last_to_start: action,
        }
    }

    fn join(mut self, earlier: Option<Self>) -> Self {
        let earlier = earlier.unwrap_or(self);
        if earlier.first_to_end.end <= self.first_to_end.end {
            self.first_to_end = earlier.first_to_end;
        }
        if earlier.last_to_start.start >= self.last_to_start.start {
            self.last_to_start = earlier.last_to_start;
        }
        self
    }
}

#[derive(Clone, Copy, Default)]
struct Life<'a> {
    writer: Option<&'a Action>,
    reads: Option<Span<'a>>,
    replacer: Option<&'a Action>,
    in_a_chain: bool,
}

/// An optional action that pruning has left is the only source of a value that was seen, so it counts
/// as required here.
pub fn find_conflict(register: &Register) -> Option<Conflict> {
    let mut lives = vec![Life::default(); register.values()];
    let (kind, culprits) = order(register, &mut lives).err()?;
    let seen = culprits.iter().filter_map(|action| action.effect.needs);
    let writers = seen.filter_map(|value| lives[value].writer);
    let proofs = culprits.iter().filter_map(|action| proof(action, &lives));
    Some(Conflict {
        kind,
        context: proofs.chain(writers).map(|action| action.source).collect(),
        culprits: culprits.iter().map(|action| action.source).collect(),
    })
}

/// The required action that shows that this one took effect.
fn proof<'a>(action: &'a Action, lives: &[Life<'a>]) -> Option<&'a Action> {
    let onwards = std::iter::successors(Some(action), |action| {
        let life = &lives[action.effect.leaves];
        life.reads.map(|reads| reads.first_to_end).or(life.replacer)
    });
    onwards.take(lives.len() + 1).find(|action| action.required)
}

type Clash<'a> = (ConflictKind, Vec<&'a Action>);

fn order<'a>(register: &'a Register, lives: &mut [Life<'a>]) -> Result<(), Clash<'a>> {
    let mut replaced_twice = None;
    for action in &register.actions {
        let life = &mut lives[action.effect.leaves];
        if action.effect.only_reads() {
            life.reads = Some(Span::of(action).join(life.reads));
            continue;
        }
        life.writer = Some(action);
        if let Some(old) = action.effect.needs
            && let rival = *lives[old].replacer.get_or_insert(action)
            && rival.source != action.source
        {
            replaced_twice.get_or_insert(vec![rival, action]);
        }
    }
    if let Some(rivals) = replaced_twice {
        return Err((ConflictKind::ReplacedTwice, rivals));
    }

    let from_empty = follow_chain(EMPTY, lives)?;
    let mut chains = Vec::new();
    for write in register.actions.iter().filter(|a| a.effect.needs.is_none()) {
        chains.extend(follow_chain(write.effect.leaves, lives)?);
    }
    let unfounded = |action: &&Action| action.required && !lives[action.effect.leaves].in_a_chain;
    if let Some(action) = register.actions.iter().find(unfounded) {
        return Err((ConflictKind::Unwritten, vec![action]));
    }

    chains.sort_by_key(|chain| chain.first_to_end.end);
    if let (Some(first), Some(other)) = (from_empty, chains.first())
        && other.first_to_end.end < first.last_to_start.start
    {
        let culprits = vec![first.last_to_start, other.first_to_end];
        return Err((ConflictKind::Stale, culprits));
    }
    keep_apart(&chains)
}

fn follow_chain<'a>(first: ValueId, lives: &mut [Life<'a>]) -> Result<Option<Span<'a>>, Clash<'a>> {
    let mut chain: Option<Span> = None;
    let mut next = Some(first);
    while let Some(value) = next {
        let life = &mut lives[value];
        life.in_a_chain = true;
        for link in life.writer.map(Span::of).into_iter().chain(life.reads) {
            if let Some(before) = chain.map(|chain| chain.last_to_start)
                && link.first_to_end.end < before.start
            {
                return Err(if before.effect.only_reads() {
                    (ConflictKind::Stale, vec![before, link.first_to_end])
                } else {
                    (ConflictKind::Backwards, vec![link.first_to_end, before])
                });
            }
            chain = Some(link.join(chain));
        }
        next = life.replacer.map(|action| action.effect.leaves);
    }
    Ok(chain)
}

/// Looks for two chains that must each precede the other; any longer cycle contains such a pair.
/// The chains are sorted by their first end.
fn keep_apart<'a>(chains: &[Span<'a>]) -> Result<(), Clash<'a>> {
    // For each prefix of the chains, the one with the last start.
    let mut latest: Vec<Span> = Vec::with_capacity(chains.len());
    for (place, &chain) in chains.iter().enumerate() {
        let start = chain.last_to_start.start;
        let preceding = chains[..place].partition_point(|other| other.first_to_end.end < start);
        if let Some(older) = latest[..preceding].last()
            && chain.first_to_end.end < older.last_to_start.start
        {
            let culprits = vec![
                older.last_to_start,
                older.first_to_end,
                chain.first_to_end,
                chain.last_to_start,
            ];
            // Otherwise either chain may be the one that came first.
            let plainly_older = older.first_to_end.end < chain.first_to_end.start;
            return Err(match plainly_older {
                true => (ConflictKind::Stale, culprits[..3].to_vec()),
                false => (ConflictKind::NoOrder, culprits),
            });
        }
        let leader = latest.last().filter(|c| c.last_to_start.start >= start);
        latest.push(leader.copied().unwrap_or(chain));
    }
    Ok(())
}

//! The episodes that faults form. Faults that overlap are one episode, and each server of a rolling
//! restart begins another unless some other fault is at work.

use faultgauge_record::{Mark, Micros, Phase};

use super::{Span, Timeline};

pub struct Episode {
    /// Indexes of steps, in the order in which they started.
    pub steps: Vec<usize>,
    pub injected: Micros,
    /// Whether it is a later server of the roll that the episode before it had.
    pub continues_a_roll: bool,
    restarts: Vec<Restart>,
}

/// One server of a roll. It is healed when that server is ready.
struct Restart {
    step: usize,
    server: String,
    began: Micros,
    ready: Option<Micros>,
}

impl Episode {
    pub(super) fn new(step: usize, injected: Micros) -> Self {
        Self {
            steps: vec![step],
            injected,
            continues_a_roll: false,
            restarts: Vec::new(),
        }
    }

    /// The servers that a roll restarted in it.
    pub fn servers(&self) -> impl Iterator<Item = &String> {
        self.restarts.iter().map(|restart| &restart.server)
    }

    fn last_restart(&self, step: usize) -> Option<&Restart> {
        self.restarts.iter().rfind(|restart| restart.step == step)
    }
}

impl Timeline {
    pub(super) fn begin_restart(&mut self, step: usize, server: &str, at: Micros) {
        let Some(last) = self
            .episodes
            .last()
            .filter(|_| self.phase() == Phase::Running)
        else {
            return;
        };
        let is_alone = self.steps.iter().filter(|step| step.active).count() == 1;
        if is_alone && last.last_restart(step).is_some() {
            self.episodes.push(Episode {
                continues_a_roll: true,
                ..Episode::new(step, at)
            });
        }
        let episode = self.episodes.last_mut().expect("there is one");
        episode.restarts.push(Restart {
            step,
            server: server.to_owned(),
            began: at,
            ready: None,
        });
    }

    pub(super) fn end_restart(&mut self, server: &str, at: Micros) {
        let restarts = self.episodes.last_mut().into_iter();
        for restart in restarts.flat_map(|episode| &mut episode.restarts) {
            if restart.server == server && self.steps[restart.step].active {
                restart.ready = Some(at);
            }
        }
    }

    /// The injection of the first episode that begins after this time.
    pub fn next_injection(&self, after: Micros) -> Option<Micros> {
        let index = self.episodes.partition_point(|e| e.injected <= after);
        self.episodes.get(index).map(|episode| episode.injected)
    }

    /// Whether a roll goes on to its next server at just this time.
    pub fn roll_continues_at(&self, time: Micros) -> bool {
        let index = self.episodes.partition_point(|e| e.injected < time);
        let next = self.episodes.get(index);
        next.is_some_and(|episode| episode.injected == time && episode.continues_a_roll)
    }

    pub fn step_names(&self, episodes: &[Episode]) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for &index in episodes.iter().flat_map(|episode| &episode.steps) {
            if !names.contains(&self.steps[index].name) {
                names.push(self.steps[index].name.clone());
            }
        }
        names
    }

    /// When the last of an episode's faults was healed, if all were while the load ran.
    pub fn healed(&self, episode: &Episode) -> Option<Micros> {
        let mut ends = episode.steps.iter().map(|&i| self.healing(episode, i));
        ends.try_fold(0, |latest, end| Some(end?.max(latest)))
    }

    /// The last injection or healing of an episode. Once it is healed, that is its healing.
    pub fn last_change(&self, episode: &Episode) -> Micros {
        let changes = episode.steps.iter().filter_map(|&i| {
            let began = episode.last_restart(i).map(|restart| restart.began);
            (self.healing(episode, i).or(began)).or(self.under_load(i, Mark::Start))
        });
        changes.max().unwrap_or(episode.injected)
    }

    /// The stretches in which a fault excuses an outage. A roll excuses none, since it is meant to
    /// go unnoticed, and a fault that is never healed only ends the outage before it.
    pub fn holds(&self) -> Vec<Span> {
        let holds = self.episodes.iter().flat_map(|episode| {
            let steps = episode.steps.iter();
            let steps = steps.filter(|&&i| episode.last_restart(i).is_none());
            steps.filter_map(|&i| {
                let from = self.under_load(i, Mark::Start)?;
                let to = self.under_load(i, Mark::End).unwrap_or(from);
                Some(Span { from, to })
            })
        });
        holds.collect()
    }

    fn healing(&self, episode: &Episode, step: usize) -> Option<Micros> {
        let ready = episode.last_restart(step).and_then(|restart| restart.ready);
        (ready.filter(|&at| at <= self.end())).or(self.under_load(step, Mark::End))
    }

    fn under_load(&self, step: usize, mark: Mark) -> Option<Micros> {
        let at = self.steps[step].marks.get(&mark).copied();
        at.filter(|&at| at <= self.end())
    }
}

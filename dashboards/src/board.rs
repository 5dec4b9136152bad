//! The runs on show: the one in progress, and those that ended a short while ago.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use faultgauge_reports::Analysis;
use faultgauge_reports::hunt::Hunt;

use crate::run::Run;

/// Long enough for two scrapes at Prometheus's default interval.
const KEPT_FOR: Duration = Duration::from_secs(120);
const MOST_KEPT: usize = 16;

#[derive(Default)]
pub struct Board(Mutex<Runs>);

#[derive(Default)]
struct Runs {
    live: Option<Arc<Mutex<Analysis>>>,
    ended: VecDeque<(Instant, Arc<Run>)>,
    /// The hunt that makes them, and when it last changed.
    hunt: Option<(Instant, Arc<Hunt>)>,
}

impl Board {
    pub fn begin(&self, analysis: Arc<Mutex<Analysis>>) {
        lock(&self.0).live = Some(analysis);
    }

    /// Gives the run that was in progress, if one was.
    pub fn end(&self) -> Option<Arc<Run>> {
        // One lock throughout, so that no scrape finds the run in neither place.
        let mut runs = lock(&self.0);
        let analysis = runs.live.take()?;
        let run = Arc::new(Run::ended(&lock(&analysis)));
        if runs.ended.len() == MOST_KEPT {
            runs.ended.pop_front();
        }
        runs.ended.push_back((Instant::now(), run.clone()));
        Some(run)
    }

    pub fn last_end(&self) -> Option<Instant> {
        let runs = lock(&self.0);
        let hunt = runs.hunt.as_ref().map(|(at, _)| *at);
        runs.ended.back().map(|(at, _)| *at).max(hunt)
    }

    pub fn show_hunt(&self, hunt: Hunt) {
        lock(&self.0).hunt = Some((Instant::now(), Arc::new(hunt)));
    }

    pub fn hunt(&self) -> Option<Arc<Hunt>> {
        lock(&self.0).hunt.clone().map(|(_, hunt)| hunt)
    }

    pub fn live(&self) -> Option<Run> {
        let analysis = lock(&self.0).live.clone()?;
        Some(Run::so_far(&lock(&analysis)))
    }

    pub fn on_show(&self, now: Instant) -> Vec<Arc<Run>> {
        let runs = lock(&self.0);
        let recent = runs.ended.iter().filter(|(at, _)| now < *at + KEPT_FOR);
        let mut all: Vec<_> = recent.map(|(_, run)| run.clone()).collect();
        let live = runs.live.clone();
        drop(runs);
        all.extend(live.map(|analysis| Arc::new(Run::so_far(&lock(&analysis)))));
        all
    }
}

/// Watching must never bring a run down, so a panic elsewhere is not passed on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use faultgauge_record::Header;

    use super::*;

    #[test]
    fn ended_runs_are_bounded_in_number_and_in_time() {
        let board = Board::default();
        for _ in 0..MOST_KEPT + 3 {
            board.end();
            board.begin(Arc::new(Mutex::new(Analysis::new(Header::default()))));
        }
        assert_eq!(board.on_show(Instant::now()).len(), MOST_KEPT + 1);
        assert_eq!(board.on_show(Instant::now() + KEPT_FOR).len(), 1);
    }
}

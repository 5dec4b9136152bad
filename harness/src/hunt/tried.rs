//! What the plans of a hunt have tried, so that the next one tries something else.

use std::collections::{BTreeMap, BTreeSet};

use faultgauge_plan::{Drawn, Episode};
use faultgauge_record::Mark;
use faultgauge_reports::Analysis;
use serde::{Deserialize, Serialize};

/// What a kind of fault adds the first time, whatever its weight: about as much as all else that is
/// new about the heaviest kind. A short hunt would otherwise never get to the light ones.
const FIRST_TIME: f64 = 16.0;

#[derive(Default, Serialize, Deserialize)]
pub struct Tried {
    /// How often each feature has been played.
    played: BTreeMap<String, u32>,
    /// How often a failure has ended a plan in an episode with each hazard.
    ended: BTreeMap<String, u32>,
}

impl Tried {
    pub fn add(&mut self, drawn: &Drawn, run: &Analysis) {
        let has_begun = |episode: &&Episode| {
            let mut steps = run.steps().iter();
            steps.any(|it| it.name == episode.first_step && it.marks.contains_key(&Mark::Start))
        };
        let begun = drawn.episodes.iter().take_while(has_begun).count();
        let was_cut_short = run.steps().iter().any(|step| step.failure.is_some());
        self.count(&drawn.choices, &drawn.episodes[..begun], was_cut_short);
    }

    fn count(&mut self, choices: &[String], episodes: &[Episode], was_cut_short: bool) {
        let features = episodes.iter().flat_map(|it| &it.features);
        for name in features.map(|(name, _)| name).chain(choices) {
            *self.played.entry(name.clone()).or_default() += 1;
        }
        let last = episodes.last().filter(|_| was_cut_short);
        for name in last.iter().flat_map(|it| &it.hazards) {
            *self.ended.entry(name.clone()).or_default() += 1;
        }
    }

    /// A feature counts for less with each time that it has been played, and with the chance that a
    /// failure which has been met before ends the plan first.
    pub fn novelty(&self, choices: &[String], episodes: &[Episode]) -> f64 {
        let before = |counts: &BTreeMap<String, u32>, name| *counts.get(name).unwrap_or(&0);
        let mut times = BTreeMap::new();
        let mut worth = |name, weight: f64| {
            let times = times.entry(name).or_insert(before(&self.played, name));
            *times += 1;
            weight / f64::from(*times).powi(2)
        };
        let mut all: f64 = choices.iter().map(|name| worth(name, 1.0)).sum();
        let (mut goes_on, mut kinds) = (1.0, BTreeSet::new());
        for episode in episodes {
            for (name, weight) in &episode.features {
                all += goes_on * worth(name, *weight);
            }
            let unplayed = episode
                .hazards
                .iter()
                .filter(|name| before(&self.played, name) == 0);
            all +=
                goes_on * FIRST_TIME * unplayed.filter(|name| kinds.insert(*name)).count() as f64;
            let risks = episode.hazards.iter().map(|name| {
                f64::from(before(&self.ended, name)) / f64::from(before(&self.played, name) + 1)
            });
            goes_on *= 1.0 - risks.fold(0.0, f64::max);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(kinds: &[&str]) -> Vec<Episode> {
        let episode = |kind: &&str| Episode {
            first_step: String::new(),
            features: vec![(kind.to_string(), 1.0)],
            hazards: vec![kind.to_string()],
        };
        kinds.iter().map(episode).collect()
    }

    #[test]
    fn what_has_been_played_counts_for_less_and_what_ended_a_plan_is_put_last() {
        let mut tried = Tried::default();
        tried.count(&[], &plan(&["pause", "move"]), true);
        let novelty = |kinds: &[&str]| tried.novelty(&[], &plan(kinds));
        assert!(novelty(&["kill"]) > novelty(&["pause"]));
        assert_eq!(novelty(&["pause", "kill"]), novelty(&["kill", "pause"]));
        let mut heavy = plan(&["pause"]);
        heavy[0]
            .features
            .push(("pause, with something new".to_owned(), 10.0));
        assert!(novelty(&["kill"]) > tried.novelty(&[], &heavy));
        assert!(novelty(&["move", "kill"]) < novelty(&["kill", "move"]));
    }
}

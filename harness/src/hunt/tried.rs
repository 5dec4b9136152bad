//! What the plans of a hunt have tried, so that the next one tries something else.

use std::collections::BTreeMap;

use faultgauge_plan::Drawn;
use faultgauge_record::Mark;
use faultgauge_reports::Analysis;
use serde::{Deserialize, Serialize};

/// How often each feature has been played.
#[derive(Default, Serialize, Deserialize)]
pub struct Tried(BTreeMap<String, u32>);

impl Tried {
    pub fn add(&mut self, drawn: &Drawn, run: &Analysis) {
        let has_begun = |name: &String| {
            let mut steps = run.steps().iter();
            steps.any(|it| it.name == *name && it.marks.contains_key(&Mark::Start))
        };
        let played = drawn.features.iter();
        for feature in played.filter(|it| it.step.as_ref().is_none_or(has_begun)) {
            *self.0.entry(feature.name.clone()).or_default() += 1;
        }
    }

    /// A feature counts for less with each time that it has been played.
    pub fn novelty(&self, drawn: &Drawn) -> f64 {
        let mut times = BTreeMap::new();
        let worths = drawn.features.iter().map(|feature| {
            let before = self.0.get(&feature.name).copied().unwrap_or(0);
            let times = times.entry(&feature.name).or_insert(before);
            *times += 1;
            feature.weight / f64::from(*times).powi(2)
        });
        worths.sum()
    }
}

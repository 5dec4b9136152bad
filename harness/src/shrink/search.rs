//! Chooses the runs that confirm a failure and then shrink its scenario. It makes no run itself.
//!
//! Each cut has a probability of being one that the failure cannot do without. A trial takes the
//! cuts that promise the most, and a pass makes each of them likelier to be needed: much likelier if
//! the scenario always fails, and hardly if it seldom does. This is probabilistic delta debugging.

use std::collections::BTreeMap;

use faultgauge_plan::{Cut, Document, InputError};
use faultgauge_reports::hunt::Rate;
use serde::{Deserialize, Serialize};

/// The first has only the episode in which the failure began, and the next has one more.
pub const FOCUSED_TRIALS: usize = 2;
/// No scenario is taken to fail more surely than this.
const SUREST_RATE: f64 = 0.9;
/// After so many passes in a row, the scenario itself is run again, since it may fail only seldom.
const PASSES_BEFORE_A_CHECK: u32 = 4;
/// A scenario that fails so many times, and never passes, is one to fall back on.
const SOUND_AFTER: u32 = 6;

/// How many runs to spend.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Effort {
    /// Of the whole scenario, to see it fail at all.
    pub to_confirm: u32,
    pub to_cut: u32,
    /// Of the result.
    pub to_measure: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Search {
    /// The scenario as it came, and then after each successful trial.
    versions: Vec<Version>,
    suspects: Vec<String>,
    /// The load that has to stay.
    load: Option<String>,
    pub effort: Effort,
    /// Those that cannot be made together.
    impossible: Vec<Vec<Cut>>,
    passes_in_a_row: u32,
    cutting_runs: u32,
}

#[derive(Serialize, Deserialize)]
struct Version {
    text: String,
    /// What made it of the one before.
    cuts: Vec<Cut>,
    rate: Rate,
    /// The cuts of each trial on it that did not show the failure.
    passes: Vec<Vec<Cut>>,
}

impl Version {
    fn has_passed(&self) -> bool {
        self.rate.failed < self.rate.runs
    }
}

/// A scenario to run.
pub struct Question {
    pub text: String,
    purpose: Purpose,
}

enum Purpose {
    /// Runs the version at this place.
    Measure(usize),
    Try(Vec<Cut>),
}

fn document(text: &str) -> Result<Document, InputError> {
    Document::parse("the scenario to shrink".to_owned(), None, text)
}

impl Search {
    pub fn new(text: String, suspects: Vec<String>, load: Option<String>, effort: Effort) -> Self {
        Self {
            versions: vec![Version {
                text,
                cuts: Vec::new(),
                rate: Rate::default(),
                passes: Vec::new(),
            }],
            suspects,
            load,
            effort,
            impossible: Vec::new(),
            passes_in_a_row: 0,
            cutting_runs: 0,
        }
    }

    /// The simplest scenario so far, and how its own runs went.
    pub fn best(&self) -> (&str, Rate) {
        let best = self.versions.last().expect("the first is never taken back");
        (&best.text, best.rate)
    }

    pub fn is_confirmed(&self) -> bool {
        self.best().1.failed > 0
    }

    /// `None` when there is nothing left to learn. Unless it `may_cut`, it only measures.
    pub fn next(&mut self, may_cut: bool) -> Result<Option<Question>, InputError> {
        if !self.is_confirmed() {
            return self.confirm();
        }
        if let Some(earlier) = self.fallback() {
            return Ok(Some(self.measure(earlier)));
        }
        let last = self.versions.len() - 1;
        if may_cut && self.cutting_runs < self.effort.to_cut {
            if self.passes_in_a_row >= PASSES_BEFORE_A_CHECK {
                return Ok(Some(self.measure(last)));
            }
            if let Some(trial) = self.cut()? {
                return Ok(Some(trial));
            }
        }
        Ok((self.best().1.runs < self.effort.to_measure).then(|| self.measure(last)))
    }

    /// Says whether that run is one of the best scenario.
    pub fn record(&mut self, question: Question, has_failed: bool) -> bool {
        let place = match question.purpose {
            Purpose::Measure(place) => place,
            Purpose::Try(cuts) => {
                self.cutting_runs += 1;
                let passes = &mut self.versions.last_mut().expect("there is one").passes;
                if !has_failed {
                    passes.push(cuts);
                    self.passes_in_a_row += 1;
                    return false;
                }
                let runs = passes.iter().filter(|it| **it == cuts).count() as u32;
                self.versions.push(Version {
                    text: question.text,
                    cuts,
                    rate: Rate { failed: 0, runs },
                    passes: Vec::new(),
                });
                self.versions.len() - 1
            }
        };
        let rate = &mut self.versions[place].rate;
        (rate.failed, rate.runs) = (rate.failed + u32::from(has_failed), rate.runs + 1);
        self.passes_in_a_row = 0;
        if self
            .versions
            .get(place + 1)
            .is_some_and(Version::has_passed)
            && self.is_sound(place)
            && self.has_slid()
        {
            self.fall_back_on(place);
        }
        place + 1 == self.versions.len()
    }

    /// The episodes around the failure come first, since they take a fraction of the time.
    fn confirm(&mut self) -> Result<Option<Question>, InputError> {
        let (text, rate) = self.best();
        let whole = document(text)?;
        let tried = &self.versions[0].passes;
        if !self.suspects.is_empty() && tried.len() < FOCUSED_TRIALS {
            let cuts = whole.cuts_to_focus_on(&self.suspects, !tried.is_empty())?;
            if let Some(focused) = whole.without(&cuts).filter(|_| !cuts.is_empty()) {
                let (text, purpose) = (focused.text().to_owned(), Purpose::Try(cuts));
                return Ok(Some(Question { text, purpose }));
            }
        }
        Ok((rate.runs < self.effort.to_confirm).then(|| self.measure(0)))
    }

    fn measure(&self, place: usize) -> Question {
        Question {
            text: self.versions[place].text.clone(),
            purpose: Purpose::Measure(place),
        }
    }

    /// Each version that has passed makes it likelier that all of them do now and then.
    fn is_sound(&self, place: usize) -> bool {
        let doubts = self.versions.iter().filter(|it| it.has_passed()).count() as u32;
        let is_spotless = !self.versions[..=place].iter().any(Version::has_passed);
        is_spotless && self.versions[place].rate.runs >= SOUND_AFTER + doubts
    }

    /// Whether some cut has left a scenario that fails only now and then.
    fn has_slid(&self) -> bool {
        let Rate { failed, runs } = self.best().1;
        runs - failed >= 2 && 5 * failed < 4 * runs
    }

    /// The version before the first that has passed, if the best one often does.
    fn fallback(&mut self) -> Option<usize> {
        let mut all = self.versions.iter();
        let place = all.position(Version::has_passed)?.checked_sub(1)?;
        if !self.has_slid() || self.versions[place].rate.runs == 0 {
            return None;
        }
        if !self.is_sound(place) {
            return Some(place);
        }
        self.fall_back_on(place);
        None
    }

    fn fall_back_on(&mut self, place: usize) {
        let harmful = self.versions.drain(place + 1..).next();
        self.impossible.extend(harmful.map(|version| version.cuts));
    }

    fn cut(&mut self) -> Result<Option<Question>, InputError> {
        let best = document(self.best().0)?;
        let mut all = best.cuts()?;
        all.retain(|cut| !matches!(cut, Cut::Load(name) if Some(name) == self.load.as_ref()));
        loop {
            let cuts = self.most_promising(&all);
            if cuts.is_empty() {
                return Ok(None);
            }
            match best.without(&cuts) {
                Some(simpler) => {
                    return Ok(Some(Question {
                        text: simpler.text().to_owned(),
                        purpose: Purpose::Try(cuts),
                    }));
                }
                None => self.impossible.push(cuts),
            }
        }
    }

    /// Of the first kind that has any open: as many as make their number times their chance the greatest.
    fn most_promising(&self, all: &[Cut]) -> Vec<Cut> {
        let needed = self.chances_of_need(all);
        let mut open = Vec::from_iter(
            all.iter()
                .filter(|cut| needed[cut] < traits(cut).give_up_at),
        );
        let first = open.iter().map(|cut| traits(cut).turn).min();
        open.retain(|cut| Some(traits(cut).turn) == first);
        open.sort_by(|a, b| needed[a].total_cmp(&needed[b]));
        let mut chosen: Vec<Cut> = Vec::new();
        for cut in open {
            let count = chosen.len() as f64;
            if (count + 1.0) * (1.0 - needed[cut]) <= count {
                break;
            }
            chosen.push(cut.clone());
        }
        chosen.sort();
        chosen
    }

    fn chances_of_need<'a>(&self, all: &'a [Cut]) -> BTreeMap<&'a Cut, f64> {
        let count = |is: fn(&&Cut) -> bool| all.iter().filter(is).count() as f64;
        let steps = count(|cut| matches!(cut, Cut::Step(_)));
        let loads = count(|cut| matches!(cut, Cut::Load(_)));
        let odds = |cut: &Cut| {
            let chance = match cut {
                Cut::Step(name) if self.suspects.contains(name) => 0.5,
                Cut::Step(_) => (2.0 / steps).min(0.45),
                Cut::Load(_) if self.load.is_some() => 0.1,
                Cut::Load(_) => (1.0 / loads).min(0.45),
                _ => traits(cut).usual,
            };
            chance / (1.0 - chance)
        };
        let mut odds = BTreeMap::from_iter(all.iter().map(|cut| (cut, odds(cut))));
        let rate = self.rate();
        let passes = self.versions.iter().flat_map(|it| &it.passes);
        let trials = (passes.map(|cuts| (cuts, rate)))
            .chain(self.impossible.iter().map(|cuts| (cuts, 0.999)));
        // For each trial, the factor by which it has raised the odds of each of its cuts.
        let mut trials = Vec::from_iter(trials.map(|(cuts, rate)| {
            let open = all.iter().filter(|cut| cuts.contains(cut));
            (Vec::from_iter(open.map(|cut| (cut, 1.0))), rate)
        }));
        // A later trial may explain an earlier one, so all are weighed again a few times.
        for _ in 0..8 {
            for (factors, rate) in &mut trials {
                let spare = |(cut, factor): &(&Cut, f64)| 1.0 / (1.0 + odds[cut] / factor);
                let spare = Vec::from_iter(factors.iter().map(spare));
                let all_spare: f64 = spare.iter().product();
                for ((cut, factor), own) in factors.iter_mut().zip(spare) {
                    let new = 1.0 / (1.0 - *rate * all_spare / own);
                    odds.entry(cut).and_modify(|it| *it *= new / *factor);
                    *factor = new;
                }
            }
        }
        let chances = odds.into_iter();
        chances.map(|(cut, it)| (cut, it / (1.0 + it))).collect()
    }

    /// How often a run fails that has all that the failure needs. The run that won a version its
    /// place had to fail, and so says nothing.
    fn rate(&self) -> f64 {
        let sum = |of: fn(&Rate) -> u32| {
            let all: u32 = self.versions.iter().map(|version| of(&version.rate)).sum();
            f64::from(all) - (self.versions.len() - 1) as f64
        };
        ((sum(|it| it.failed) + 2.0 * SUREST_RATE) / (sum(|it| it.runs) + 2.0)).min(SUREST_RATE)
    }
}

struct Traits {
    /// Steps go first, and then the cluster, and then time.
    turn: u8,
    /// How often a cut of this kind is needed.
    usual: f64,
    give_up_at: f64,
}

fn traits(cut: &Cut) -> Traits {
    let (turn, usual, give_up_at) = match cut {
        Cut::Step(_) => (0, 0.3, 0.95),
        Cut::End(_) => (0, 0.15, 0.8),
        Cut::Load(_) => (1, 0.3, 0.8),
        Cut::Data(_) | Cut::Setting(..) => (1, 0.1, 0.8),
        Cut::Servers(..) => (1, 0.5, 0.8),
        Cut::Hold(..) => (2, 0.4, 0.8),
        Cut::Sooner(..) | Cut::Optional => (2, 0.2, 0.8),
    };
    Traits {
        turn,
        usual,
        give_up_at,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const EFFORT: Effort = Effort {
        to_confirm: 10,
        to_cut: 200,
        to_measure: 10,
    };

    fn twelve_faults() -> String {
        let steps = (1..=12).map(|n| {
            format!(
                "s{n} = {{ at = '{}s', fault = 'pause', nodes = 'member-3', for = '4s' }}\n",
                10 * n
            )
        });
        let head = "duration = '140s'\ncluster.system = 'etcd'\ndata.keys = {}\n[load]\n\
                    writes = { op = 'put', data = 'keys', rate = '9/s' }\nreads = { op = 'get', data = 'keys', rate = '9/s' }\n[step]\n";
        head.to_owned() + &String::from_iter(steps)
    }

    /// Gives the result, and how many runs it took.
    fn shrunk(seed: u64, rate_of: impl Fn(&dyn Fn(&str) -> bool) -> f64) -> (String, Rate, usize) {
        let (mut random, mut runs) = (Rng::with_seed(seed), 0);
        let mut search = Search::new(twelve_faults(), Vec::new(), None, EFFORT);
        while let Some(question) = search.next(true).unwrap() {
            let has = |name: &str| question.text.contains(&format!("\n{name} = "));
            let has_failed = random.f64() < rate_of(&has);
            search.record(question, has_failed);
            runs += 1;
        }
        (search.best().0.to_owned(), search.best().1, runs)
    }

    #[test]
    fn a_sure_failure_keeps_just_what_it_needs() {
        let (text, rate, runs) =
            shrunk(0, |has| f64::from(has("s3") && has("s10") && has("writes")));
        assert_eq!(text.matches("fault =").count(), 2, "{text}");
        assert!(
            !text.contains("reads") && text.contains("member = 1") && !text.contains("4s"),
            "{text}"
        );
        assert_eq!(
            rate,
            Rate {
                failed: 10,
                runs: 10
            }
        );
        assert!(runs < 45, "{runs}");
    }

    #[test]
    fn a_failure_of_every_other_run_gets_more_trials_and_shrinks_as_far() {
        let results =
            (0..4).map(|seed| shrunk(seed, |has| 0.5 * f64::from(has("s3") && has("s10"))));
        for (text, ..) in results {
            assert!(text.matches("fault =").count() <= 3, "{text}");
        }
    }

    #[test]
    fn a_cut_that_leaves_only_a_rare_failure_is_taken_back() {
        for seed in 0..4 {
            let (text, rate, _) = shrunk(seed, |has| {
                f64::from(has("s3")) * if has("s7") { 1.0 } else { 0.3 }
            });
            assert!(
                text.contains("\ns7 = ") && rate.failed == rate.runs,
                "{seed}: {rate:?}\n{text}"
            );
        }
    }

    #[test]
    fn a_scenario_that_never_fails_is_given_up_whole() {
        let (text, rate, runs) = shrunk(0, |_| 0.0);
        assert_eq!(
            (text, rate, runs),
            (
                twelve_faults(),
                Rate {
                    failed: 0,
                    runs: 10
                },
                10
            )
        );
    }
}

//! A scenario with a pool in place of fixed steps, from which each seed draws an ordinary scenario.

mod any;
mod episodes;
mod limits;
mod stage;
mod usual;

use std::time::Duration;

use fastrand::Rng;
use faultgauge_record::Moment;
use indexmap::IndexMap;
use toml::{Table, Value};

use crate::input::{Document, InputError, Key, Problem, check_name};
use crate::plan::system_of;
use crate::spec::system::System;
use episodes::OWN_STEPS;
use stage::Stage;

const USUAL_LENGTH: Duration = Duration::from_secs(120);
/// A plan of this length has about 1,000 steps.
const LONGEST: Duration = Duration::from_secs(3600);
const MOST_WEIGHT: u32 = 1_000_000;
/// Values that are drawn apart may not go together, such as three replicas on two servers.
const ATTEMPTS: usize = 200;

pub struct Pool {
    document: Document,
    system: System,
    /// The scenario without its pool.
    head: Value,
    entries: IndexMap<String, Entry>,
    /// About how long the episodes of a plan take.
    pub length: Duration,
}

struct Entry {
    weight: u32,
    step: Value,
}

pub struct Drawn {
    pub document: Document,
    /// The values that were drawn outside the pool, such as `data.orders.replicas = 3`.
    pub choices: Vec<String>,
    pub episodes: Vec<Episode>,
}

/// What an episode tries, in words that other plans share.
#[derive(Default)]
pub struct Episode {
    pub first_step: String,
    /// Each with its weight: a kind of fault on a role, under a drawn value, or after another kind.
    pub features: Vec<(String, f64)>,
    /// The features to blame if the episode fails: each kind of fault, with the clients that meet it.
    pub hazards: Vec<String>,
}

impl Pool {
    /// `None` if the scenario has fixed steps. It finds a mistake in any value that could be drawn.
    pub fn of(document: &Document) -> Result<Option<Self>, InputError> {
        let has_pool = document.table().contains_key("pool");
        has_pool
            .then(|| Self::read(document, |_, table| Ok(table)))
            .transpose()
    }

    /// A scenario without a pool gets the usual one for its system, in place of its steps.
    pub fn or_usual(document: &Document) -> Result<Self, InputError> {
        Self::of(document)?.map_or_else(|| Self::read(document, usual::scenario), Ok)
    }

    fn read(
        document: &Document,
        prepare: impl FnOnce(&System, Table) -> Result<Table, Problem>,
    ) -> Result<Self, InputError> {
        let explain = |problem| document.explain(problem);
        let (key, cluster) = (
            Key::new(["cluster", "system"]),
            document.table().get("cluster"),
        );
        let name = cluster.and_then(|it| it.get("system")?.as_str());
        let name = name.ok_or_else(|| explain(key.problem("name one system, in quotes")))?;
        let system = system_of(document, name)?;
        let table = prepare(&system, document.table().clone()).map_err(explain)?;
        Self::from_table(document, system, table).map_err(explain)
    }

    fn from_table(document: &Document, system: System, mut head: Table) -> Result<Self, Problem> {
        any::check(&Key::default(), &head.clone().into())?;
        if let Some(key) = ["step", "bench"]
            .into_iter()
            .find(|it| head.contains_key(*it))
        {
            return Err(Key::new([key]).problem("a pool takes its place: leave out one of the two"));
        }
        if head["cluster"].get("attach").is_some() {
            let why = "each drawn plan needs a fresh cluster, so it cannot attach to one";
            return Err(Key::new(["cluster", "attach"]).problem(why));
        }
        let key = Key::new(["pool"]);
        let entries: IndexMap<String, Table> =
            key.read(head.remove("pool").expect("it has one"))?;
        let entries = (entries.into_iter())
            .map(|(name, step)| Ok((name.clone(), Entry::read(&key.join(&name), &name, step)?)));
        let mut entries = entries.collect::<Result<IndexMap<_, _>, Problem>>()?;
        entries.retain(|_, entry| entry.weight > 0);
        if !entries.values().any(Entry::is_fault) {
            return Err(key.problem("give at least one fault, with a weight above 0"));
        }
        let pool = Self {
            length: length(head.remove("duration"))?,
            document: document.clone(),
            system,
            head: head.into(),
            entries,
        };
        pool.check().map(|()| pool)
    }

    /// Each value has to be of use in some plan, or it would be a mistake that no run shows.
    fn check(&self) -> Result<(), Problem> {
        let random = &mut Rng::with_seed(0);
        let mut stages = vec![self.stage(&self.head, random)?];
        for (_, head) in any::variants(&Key::default(), &self.head) {
            stages.push(self.stage(&head, random)?);
        }
        for (name, entry) in &self.entries {
            let variants = any::variants(&Key::default(), &entry.step).into_iter();
            for step in variants.map(|(_, step)| step).chain([entry.step.clone()]) {
                let mut stages = stages.iter().cycle();
                first_success(|| {
                    let stage = stages.next().expect("it goes round");
                    let link = stage.link(name, &step, random)?;
                    stage.limits(random).check(&link, &[])
                })?;
            }
        }
        Ok(())
    }

    fn stage(&self, head: &Value, random: &mut Rng) -> Result<Stage<'_>, Problem> {
        first_success(|| Stage::draw(self, head, random))
    }

    /// The same seed gives the same text.
    pub fn draw(&self, seed: u64) -> Result<Drawn, InputError> {
        let random = &mut Rng::with_seed(seed);
        let drawn = first_success(|| {
            let stage = self.stage(&self.head, random)?;
            Ok((episodes::draw(&stage, random)?, stage.choices))
        });
        let ((scenario, episodes), choices) = drawn.map_err(|it| self.document.explain(it))?;
        let document = self.document.standalone(&scenario)?;
        Ok(Drawn {
            document,
            choices,
            episodes,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = &String> {
        self.entries.keys()
    }

    /// The entry that a step of a drawn plan comes from.
    pub fn entry_of<'a>(&self, step: &'a str) -> Option<&'a str> {
        let (name, _) = step.rsplit_once('-')?;
        self.entries.contains_key(name).then_some(name)
    }

    /// Every one that [`Drawn::choices`] may hold.
    pub fn choices(&self) -> impl Iterator<Item = String> {
        any::variants(&Key::default(), &self.head)
            .into_iter()
            .map(|(choice, _)| choice)
    }

    /// All that its plans follow from, beside the seed and the length.
    pub fn definition(&self) -> String {
        self.document.portable_table().to_string()
    }
}

impl Entry {
    fn read(key: &Key, name: &str, mut step: Table) -> Result<Self, Problem> {
        check_name(key, name)?;
        if OWN_STEPS.contains(&name) {
            return Err(key.problem("a drawn plan has steps of this name: choose another"));
        }
        let timing = ["at", "until", "every", "times", "skip"];
        if let Some(field) = timing.into_iter().find(|it| step.contains_key(*it)) {
            return Err(key
                .join(field)
                .problem("a pool's steps are timed by the draw: leave this out"));
        }
        let (weight, key) = (step.remove("weight"), key.join("weight"));
        let weight = weight.map_or(Ok(1), |weight| key.read(weight))?;
        if weight > MOST_WEIGHT {
            return Err(key.problem(format_args!("give at most {MOST_WEIGHT}")));
        }
        let step = step.into();
        Ok(Self { weight, step })
    }

    fn is_fault(&self) -> bool {
        self.step.get("fault").is_some()
    }
}

fn length(duration: Option<Value>) -> Result<Duration, Problem> {
    let key = Key::new(["duration"]);
    let Some(duration) = duration else {
        return Ok(USUAL_LENGTH);
    };
    let Moment { anchor, offset } = key.read(duration)?;
    let length = Duration::from_micros(offset);
    match anchor.is_none() && !length.is_zero() && length <= LONGEST {
        true => Ok(length),
        false => Err(key.problem("with a pool, give about how long each plan lasts, up to \"1h\"")),
    }
}

/// If no attempt works, it gives what was wrong with the first.
fn first_success<T>(mut attempt: impl FnMut() -> Result<T, Problem>) -> Result<T, Problem> {
    attempt().or_else(|first| (1..ATTEMPTS).find_map(|_| attempt().ok()).ok_or(first))
}

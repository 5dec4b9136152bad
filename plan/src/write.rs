//! Changes a scenario in code, and writes it as a person would: a line for each entry, and no key
//! that only repeats its default.

use faultgauge_record::Shorthand;
use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::input::{Document, InputError, Key, Problem};
use crate::spec::scenario::{Check, Scenario};
use crate::spec::step::Step;

impl Document {
    pub fn scenario(&self) -> Result<Scenario, InputError> {
        Scenario::read(self.table().clone()).map_err(|problem| self.explain(problem))
    }

    /// The scenario with this change, and with its overrides written in. [`Self::text`] is its
    /// tidy file, and [`crate::Plan::new`] says whether it is still valid.
    pub fn edit(&self, change: impl FnOnce(&mut Scenario)) -> Result<Self, InputError> {
        let mut scenario = self.scenario()?;
        change(&mut scenario);
        self.with_text(&tidy(&scenario))
    }

    /// A scenario that was made from this one, as a tidy file that works from any folder.
    pub(crate) fn standalone(&self, scenario: &Scenario) -> Result<Self, InputError> {
        let portable = Scenario::read(self.portable(table_of(scenario)));
        let portable = portable.map_err(|problem| self.explain(problem))?;
        Self::parse(self.title(), None, &tidy(&portable))
    }
}

fn tidy(scenario: &Scenario) -> String {
    let mut file = table_of(scenario);
    let checks = scenario.check.iter().map(|(name, check)| {
        let check = match check {
            Shorthand::Short(applies) => Value::from(*applies),
            Shorthand::Table(check) => shortest(check, read::<Check>).into(),
        };
        (name.clone(), check)
    });
    let sections = [
        ("cluster", shortest(&scenario.cluster, read)),
        ("data", entries(&scenario.data, read)),
        ("load", entries(&scenario.load, read)),
        ("step", entries(&scenario.step, Step::read)),
        ("check", checks.collect()),
    ];
    for (name, section) in sections {
        file[name] = section.into();
    }
    let (mut head, mut body) = (String::new(), String::new());
    for (name, value) in file {
        match value {
            // Even an empty `[bench]` makes a benchmark.
            Value::Table(section) if !section.is_empty() || name == "bench" => {
                body += &format!("\n[{name}]\n");
                body.extend(section.into_iter().map(|(name, value)| line(name, value)));
            }
            Value::Table(_) => {}
            Value::Array(items) if items.is_empty() => {}
            Value::String(text) if text.is_empty() && name == "about" => {}
            value => head += &line(name, value),
        }
    }
    head + &body
}

fn read<T: DeserializeOwned>(key: &Key, table: Table) -> Result<T, Problem> {
    key.read(table)
}

type Read<T> = fn(&Key, Table) -> Result<T, Problem>;

fn entries<T: Serialize>(all: &IndexMap<String, T>, read: Read<T>) -> Table {
    let entry = |(name, value): (&String, &T)| (name.clone(), shortest(value, read).into());
    all.iter().map(entry).collect()
}

/// Leaves out each key without which it reads back the same, so no default is listed twice.
fn shortest<T: Serialize>(value: &T, read: Read<T>) -> Table {
    let whole = table_of(value);
    let mut table = whole.clone();
    for key in whole.keys() {
        let mut shorter = table.clone();
        shorter.remove(key);
        if read(&Key::default(), shorter.clone()).is_ok_and(|it| table_of(&it) == whole) {
            table = shorter;
        }
    }
    table
}

fn table_of(value: &impl Serialize) -> Table {
    Table::try_from(value).expect("a scenario holds only what TOML can")
}

/// The library quotes the key where it has to, as it writes a table of this one entry inline.
fn line(name: String, value: Value) -> String {
    let inline = Value::from(Table::from_iter([(name, value)])).to_string();
    format!("{}\n", inline[1..inline.len() - 1].trim())
}

//! Seeded damage to the built-in files: it is planned or refused, and never a panic.
//! `FAULTGAUGE_FUZZ_ROUNDS=100` makes a longer campaign.

use fastrand::Rng;
use faultgauge_plan::spec::selector::Selector;
use faultgauge_plan::spec::template;
use faultgauge_plan::{
    Choices, Document, InputError, Kind, Override, Plan, Pool, Suite, read_system,
};
use toml::{Table, Value};

const ODD_VALUES: &str = r#"all = [0, -1, 1, 2, 65535, 9223372036854775807, 0.5, nan, inf, 1e308, true, false,
    "", " ", "0s", "1ns", "30d", "max", "..", "a.end", "0:tablet", "step:", "é:é/é", "100%", "{}", [], [""], {}, 1979-05-27]"#;
const ODD_CHARS: &str = "{}[]().:/+-_=,*|%'\"\\ \n\x00019smé“\u{a0}";

fn cases(count: u64) -> impl Iterator<Item = Rng> {
    let rounds = std::env::var("FAULTGAUGE_FUZZ_ROUNDS").map_or(1, |text| text.parse().unwrap());
    (0..count * rounds).map(Rng::with_seed)
}

fn garble(text: &str, random: &mut Rng) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..=2) {
        let from = random.usize(..=chars.len());
        let to = (from + random.usize(..3)).min(chars.len());
        let odd = random.choice(ODD_CHARS.chars().collect::<Vec<char>>());
        chars.splice(from..to, odd.filter(|_| random.bool()));
    }
    chars.into_iter().collect()
}

/// Every key of a table as `--set` spells it, with its value.
fn settings(table: &Table) -> Vec<(Vec<String>, Value)> {
    let with_inner = |(name, value): (&String, &Value)| {
        let inner = value.as_table().map(settings).unwrap_or_default();
        let all = inner.into_iter().chain([(Vec::new(), value.clone())]);
        Vec::from_iter(all.map(|(path, value)| ([vec![name.clone()], path].concat(), value)))
    };
    table.iter().flat_map(with_inner).collect()
}

struct Corpus {
    files: Vec<Table>,
    settings: Vec<(Vec<String>, Value)>,
    odd: Vec<Value>,
}

impl Corpus {
    fn of(kind: Kind) -> Self {
        let files = Vec::from_iter(
            kind.builtins()
                .iter()
                .map(|(_, text)| text.parse().unwrap()),
        );
        let odd: Table = ODD_VALUES.parse().unwrap();
        Self {
            settings: files.iter().flat_map(settings).collect(),
            odd: odd["all"].as_array().unwrap().clone(),
            files,
        }
    }

    /// Drops a key, spoils its value, or brings in a key or a value from another file.
    fn damaged(&self, random: &mut Rng) -> String {
        let mut file = Value::Table(random.choice(&self.files).unwrap().clone());
        let (path, old) = random.choice(settings(file.as_table().unwrap())).unwrap();
        let (name, parents) = path.split_last().unwrap();
        let owner = parents
            .iter()
            .fold(&mut file, |table, name| &mut table[name]);
        let owner = owner.as_table_mut().unwrap();
        let peers =
            (self.settings.iter()).filter(|(own, _)| own.len() == path.len() && own[0] == path[0]);
        let (theirs, foreign) = random.choice(Vec::from_iter(peers)).unwrap().clone();
        match (random.u8(..6), old) {
            (0, _) => owner.remove(name),
            (1, Value::String(text)) => owner.insert(name.clone(), garble(&text, random).into()),
            (2, _) => owner.insert(theirs[parents.len()].clone(), foreign),
            (3, _) => return garble(&file.as_table().unwrap().to_string(), random),
            _ => owner.insert(name.clone(), random.choice(&self.odd).unwrap().clone()),
        };
        file.as_table().unwrap().to_string()
    }
}

/// Some damage has to be harmless and some not, or the cases reach too little.
fn survives(kind: Kind, count: u64, read: impl Fn(&str, &mut Rng) -> Result<(), InputError>) {
    let corpus = Corpus::of(kind);
    let (mut taken, mut refused) = (0, 0);
    for mut random in cases(count) {
        let text = corpus.damaged(&mut random);
        let read = std::panic::AssertUnwindSafe(|| read(&text, &mut random));
        match std::panic::catch_unwind(read) {
            Ok(Ok(())) => taken += 1,
            Ok(Err(_)) => refused += 1,
            Err(_) => panic!("a panic from:\n{text}"),
        }
    }
    assert!(taken > 0 && refused > 0, "{taken} and {refused}");
}

fn document(text: &str) -> Result<Document, InputError> {
    Document::parse("damaged.toml".to_owned(), None, text)
}

#[test]
fn scenarios() {
    let known = Corpus::of(Kind::Scenario).settings;
    survives(Kind::Scenario, 60, |text, random| {
        let mut document = document(text)?;
        if random.u8(..4) == 0 {
            let (path, value) = random.choice(&known).unwrap();
            let setting = garble(&format!("{}={value}", path.join(".")), random);
            if let Ok(change) = setting.parse::<Override>() {
                document.set(&change)?;
            }
        }
        if let Some(pool) = Pool::of(&document)? {
            document = pool.draw(random.u64(..))?.document;
        }
        // The inner process gets the plan as JSON.
        let plan = serde_json::to_string(&Plan::new(&document)?).unwrap();
        serde_json::from_str::<Plan>(&plan).unwrap();
        // Whatever is valid stays so once it is written back.
        Plan::new(&document.edit(|_| {}).unwrap()).unwrap();
        Ok(())
    });
}

#[test]
fn systems() {
    survives(Kind::System, 40, |text, _| {
        let system = serde_json::to_string(&read_system(&document(text)?)?).unwrap();
        serde_json::from_str::<faultgauge_plan::spec::system::System>(&system).unwrap();
        Ok(())
    });
}

#[test]
fn suites() {
    let file = tempfile::NamedTempFile::new().unwrap();
    survives(Kind::Suite, 6, |text, _| {
        std::fs::write(&file, text).unwrap();
        Suite::open(file.path().to_str().unwrap(), &Choices::default()).map(drop)
    });
}

#[test]
fn a_selector_reads_back_as_it_is_shown() {
    let forms = [
        "tablet-1",
        "2:tablet",
        "minority:a",
        "leader:a",
        "followers:a/p/0",
        "step:a",
    ];
    for mut random in cases(2000) {
        let text = garble(random.choice(forms).unwrap(), &mut random);
        if let Some(selector) = Selector::parse(&text) {
            assert_eq!(
                Selector::parse(&selector.to_string()),
                Some(selector),
                "{text:?}"
            );
        }
    }
}

#[test]
fn a_template_filled_with_its_own_placeholders_is_unchanged() {
    for mut random in cases(2000) {
        let text = garble(
            r#"{"a": {ip}:{port}} {list.peers} %d{ISO8601}"#,
            &mut random,
        );
        let filled = template::fill(&text, |name| Some(format!("{{{name}}}")));
        assert_eq!(filled, Ok(text));
    }
}

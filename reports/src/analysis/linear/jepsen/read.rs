use std::collections::HashMap;
use std::io::{BufRead, Read};

use serde_json::{Map, Value};

use crate::analysis::linear::operation::EXACT_FLOATS;
use crate::analysis::linear::report::shown;
use crate::analysis::linear::{Call, Datum, Operation, Outcome};
use crate::words::count;

const LONGEST_LINE_MIB: u64 = 1;
const LARGEST_MIB: u64 = 1024;
/// Five times what a run can export.
const MOST_LINES: u64 = 10_000_000;

const SHAPE: &str = r#"write one object on each line, such as {"process": 0, "type": "invoke", "f": "write", "value": 1}"#;

#[derive(Debug, thiserror::Error)]
#[error("{line}: {problem}")]
pub struct BadLine {
    pub line: u64,
    /// With the fix.
    pub problem: String,
}

/// The times of the operations are their line numbers. One that never completes is unknown.
pub fn read_history(input: impl BufRead) -> Result<Vec<Operation>, BadLine> {
    let mut input = input.take((LARGEST_MIB << 20) + 1);
    let (mut reader, mut bytes) = (Reader::default(), Vec::new());
    for line in 1.. {
        let bad = |problem| BadLine { line, problem };
        bytes.clear();
        let mut one_line = input.by_ref().take((LONGEST_LINE_MIB << 20) + 1);
        match one_line.read_until(b'\n', &mut bytes) {
            Err(error) => return Err(bad(error.to_string())),
            Ok(0) => break,
            Ok(_) if one_line.limit() == 0 => {
                return Err(bad(format!(
                    "this line is longer than the limit of {LONGEST_LINE_MIB} MiB: {SHAPE}"
                )));
            }
            Ok(_) if line > MOST_LINES || input.limit() == 0 => {
                return Err(bad(format!(
                    "the limit is {} lines and {LARGEST_MIB} MiB: split the file by key",
                    count(MOST_LINES)
                )));
            }
            Ok(_) => {}
        }
        let text = str::from_utf8(&bytes)
            .map_err(|_| bad("this is not UTF-8: save the file as UTF-8".to_owned()))?;
        reader
            .take(line, text.trim_start_matches('\u{feff}').trim_end())
            .map_err(bad)?;
    }
    Ok(reader.history)
}

#[derive(Default)]
struct Reader {
    history: Vec<Operation>,
    /// For each process, the index of the operation that it waits for.
    open: HashMap<u64, usize>,
}

impl Reader {
    fn take(&mut self, line: u64, text: &str) -> Result<(), String> {
        if text.trim().is_empty() {
            return Ok(());
        }
        let fields = Fields::parse(text)?;
        let Some(process) = fields.process()? else {
            return Ok(());
        };
        let outcome = match fields.word("type", &["invoke", "ok", "fail", "info"])? {
            "invoke" => return self.invoke(line, process, &fields),
            "ok" => Outcome::Ok,
            "fail" => Outcome::Failed,
            _ => Outcome::Unknown,
        };
        let f = fields.function()?;
        let index = self.open.remove(&process).ok_or_else(|| {
            format!(
                "process {process} has nothing to complete: put its \"invoke\" line before this one"
            )
        })?;
        let operation = &mut self.history[index];
        let mismatch = |field: &str| {
            let invoked = operation.invoked;
            format!(
                "`{field}` is not what process {process} invoked on line {invoked}: make the two lines agree"
            )
        };
        let key = fields.key()?;
        if !key.is_null() && key != operation.key {
            return Err(mismatch("key"));
        }
        // Jepsen often puts the error in the value of a completion that is not "ok".
        let repeats_value = outcome == Outcome::Ok && !fields.get("value").is_null();
        match (f, &operation.call) {
            ("read", Call::Read(_)) if outcome == Outcome::Ok => {
                operation.call = Call::Read(datum(fields.value()?)?);
            }
            ("read", Call::Read(_)) => {}
            ("write", Call::Write(_)) | ("cas", Call::Cas { .. }) => {
                if repeats_value && fields.call()? != operation.call {
                    return Err(mismatch("value"));
                }
            }
            _ => return Err(mismatch("f")),
        }
        (operation.outcome, operation.ended) = (outcome, line);
        Ok(())
    }

    fn invoke(&mut self, line: u64, process: u64, fields: &Fields) -> Result<(), String> {
        let operation = Operation {
            process,
            key: fields.key()?,
            call: fields.call()?,
            outcome: Outcome::Unknown,
            invoked: line,
            ended: line,
        };
        if let Some(earlier) = self.open.insert(process, self.history.len()) {
            let earlier = self.history[earlier].invoked;
            return Err(format!(
                "process {process} still waits for line {earlier}: complete that first, with \"info\" if its outcome is unknown, or use another process"
            ));
        }
        self.history.push(operation);
        Ok(())
    }
}

struct Fields(Map<String, Value>);

impl Fields {
    fn parse(text: &str) -> Result<Self, String> {
        match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => Ok(Self(fields)),
            Ok(_) => Err(format!("this is not a JSON object: {SHAPE}")),
            Err(error) if error.is_eof() => Err(format!("the JSON is cut short: {SHAPE}")),
            Err(error) => Err(format!("bad JSON at column {}: {SHAPE}", error.column())),
        }
    }

    fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    fn wrong(&self, name: &str, fix: &str) -> String {
        let found = self.0.get(name).map_or("missing".to_owned(), shown);
        format!("`{name}` is {found}: {fix}")
    }

    /// None for the nemesis, whose lines are about faults.
    fn process(&self) -> Result<Option<u64>, String> {
        let process = self.get("process");
        if matches!(process.as_str(), Some("nemesis" | ":nemesis")) {
            return Ok(None);
        }
        let fix = "write a whole number from 0, or \"nemesis\" for a line to skip";
        let number = process.as_u64().ok_or_else(|| self.wrong("process", fix))?;
        Ok(Some(number))
    }

    fn word(&self, name: &str, words: &[&'static str]) -> Result<&'static str, String> {
        let found = words.iter().copied().find(|word| self.get(name) == word);
        found.ok_or_else(|| self.wrong(name, &format!("write one of \"{}\"", words.join("\", \""))))
    }

    fn function(&self) -> Result<&'static str, String> {
        self.word("f", &["read", "write", "cas"])
    }

    fn key(&self) -> Result<Datum, String> {
        datum(self.get("key"))
    }

    fn value(&self) -> Result<&Value, String> {
        let fix = "give it, with null for an empty register";
        self.0.get("value").ok_or_else(|| self.wrong("value", fix))
    }

    fn call(&self) -> Result<Call, String> {
        let pair = self.get("value").as_array().map(Vec::as_slice);
        match (self.function()?, pair) {
            // Jepsen's tests of independent keys. Read as values, their pairs would be false violations.
            ("read", Some([_, Value::Null])) if self.get("key").is_null() => {
                Err(self.wrong("value", "if that is [key, value], move the key to `key`"))
            }
            ("read", _) => Ok(Call::Read(Datum::null())),
            ("write", _) => Ok(Call::Write(datum(self.value()?)?)),
            (_, Some([old, new])) => Ok(Call::Cas {
                old: datum(old)?,
                new: datum(new)?,
            }),
            _ => Err(self.wrong("value", "a cas takes [old, new]")),
        }
    }
}

fn datum(value: &Value) -> Result<Datum, String> {
    if is_rounded(value) {
        let value = shown(value);
        return Err(format!(
            "{value} has a number too large to compare exactly: write it as a string"
        ));
    }
    Ok(value.into())
}

fn is_rounded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_rounded),
        Value::Object(fields) => fields.values().any(is_rounded),
        _ => value.is_f64() && value.as_f64().is_some_and(|n| n.abs() >= EXACT_FLOATS),
    }
}

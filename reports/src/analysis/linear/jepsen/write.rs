use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};

use crate::analysis::linear::{Call, Operation, Outcome};

/// Times must be in microseconds; each line gets a `time` in nanoseconds, as in Jepsen.
///
/// The format allows a process one operation at a time, and none after an unknown outcome. A process that
/// breaks either rule goes on under a new number.
pub fn write_history(history: &[Operation], out: impl Write) -> io::Result<()> {
    let mut lines = Vec::with_capacity(2 * history.len());
    for (index, operation) in history.iter().enumerate() {
        // At equal times invocations come first, so that the lines claim no order that the clock did not see.
        lines.push((operation.invoked, false, index));
        lines.push((operation.ended.max(operation.invoked), true, index));
    }
    lines.sort_unstable();

    let given: HashSet<u64> = history.iter().map(|op| op.process).collect();
    let mut unused = (0..).filter(|number| !given.contains(number));
    let mut renamed = HashMap::new();
    let mut busy = HashSet::new();
    let mut processes = vec![0; history.len()];
    let mut out = BufWriter::new(out);
    for (micros, is_end, index) in lines {
        let operation = &history[index];
        if !is_end {
            let process = renamed.entry(operation.process);
            let process = process.or_insert(operation.process);
            while !busy.insert(*process) {
                *process = unused.next().expect("numbers do not run out");
            }
            processes[index] = *process;
        } else if operation.outcome != Outcome::Unknown {
            busy.remove(&processes[index]);
        }
        let kind = match operation.outcome {
            _ if !is_end => "invoke",
            Outcome::Ok => "ok",
            Outcome::Failed => "fail",
            Outcome::Unknown => "info",
        };
        let (f, value) = match &operation.call {
            Call::Read(value) if kind == "ok" => ("read", value.to_string()),
            Call::Read(_) => ("read", "null".to_owned()),
            Call::Write(value) => ("write", value.to_string()),
            Call::Cas { old, new } => ("cas", format!("[{old},{new}]")),
        };
        let (process, time) = (processes[index], u128::from(micros) * 1000);
        write!(out, r#"{{"process":{process},"type":"{kind}","f":"{f}","#)?;
        if !operation.key.is_null() {
            write!(out, r#""key":{},"#, operation.key)?;
        }
        writeln!(out, r#""value":{value},"time":{time}}}"#)?;
    }
    out.flush()
}

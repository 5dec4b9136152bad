//! Times the checker and Porcupine in turn, on the same histories. `benches/linearizability/run.sh` starts it.

#[path = "../tests/linear/jepsen_log.rs"]
mod jepsen_log;
#[allow(dead_code)]
#[path = "../tests/linear/simulation.rs"]
mod simulation;

use std::error::Error;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use faultgauge_reports::linear::{Budget, Operation, Status, check, read_history};

const ROUNDS: usize = 7;
const SIDES: [&str; 3] = [
    "faultgauge",
    "Porcupine, failed operations dropped",
    "Porcupine, a failed cas saw another value",
];

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().filter(|arg| arg != "--bench").collect();
    let [_, porcupine, histories] = args.as_slice() else {
        eprintln!("skipped: start this with benches/linearizability/run.sh");
        return Ok(());
    };
    summarise(&race(porcupine, Path::new(histories))?);
    time_long_histories();
    Ok(())
}

/// Whether it is linearizable, if that was decided, and the seconds that took.
fn timed(history: &[Operation]) -> (Option<bool>, f64) {
    let began = Instant::now();
    let verdict = match check(history, Budget::default()).status {
        Status::Linearizable => Some(true),
        Status::Violated(_) => Some(false),
        _ => None,
    };
    (verdict, began.elapsed().as_secs_f64())
}

/// For each history, the median seconds of each side. A wrong verdict from any side is an error.
fn race(porcupine: &str, folder: &Path) -> Result<Vec<[f64; 3]>, Box<dyn Error>> {
    let mut rival = Command::new(porcupine)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut requests = rival.stdin.take().ok_or("no stdin")?;
    let mut answers = BufReader::new(rival.stdout.take().ok_or("no stdout")?).lines();
    let mut medians = Vec::new();
    for row in fs::read_to_string(folder.join("verdicts.tsv"))?
        .lines()
        .skip(1)
    {
        let (name, known) = row.split_once('\t').ok_or("a row needs two columns")?;
        let lines = jepsen_log::to_json_lines(&fs::read_to_string(folder.join(name))?);
        let history = read_history(lines.as_bytes())?;
        let mut times = [const { Vec::new() }; 3];
        for side in (0..ROUNDS).flat_map(|_| 0..SIDES.len()) {
            let (verdict, seconds) = if side == 0 {
                timed(&history)
            } else {
                let request = serde_json::json!({"history": history, "keepFailedCas": side == 2});
                requests.write_all(format!("{request}\n").as_bytes())?;
                serde_json::from_str(&answers.next().ok_or("Porcupine's side ended")??)?
            };
            if verdict != Some(known.parse()?) {
                return Err(format!("{name}: {} said {verdict:?}", SIDES[side]).into());
            }
            times[side].push(seconds);
        }
        medians.push(times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        }));
    }
    drop(requests);
    rival.wait()?;
    Ok(medians)
}

fn summarise(medians: &[[f64; 3]]) {
    let count = medians.len();
    let total = |side: usize| medians.iter().map(|row| row[side]).sum::<f64>();
    println!(
        "{count} histories, the median of {ROUNDS} rounds each; every verdict is the known one"
    );
    println!("{}: {:.2} ms in all", SIDES[0], total(0) * 1e3);
    for (side, name) in SIDES.iter().enumerate().skip(1) {
        let mut ratios: Vec<f64> = medians.iter().map(|row| row[side] / row[0]).collect();
        ratios.sort_by(f64::total_cmp);
        println!(
            "{name}: {:.2} ms in all, {:.1} times as long; by history {:.2} to {:.0} times, median {:.1}; faster on {}",
            total(side) * 1e3,
            total(side) / total(0),
            ratios[0],
            ratios[count - 1],
            ratios[count / 2],
            ratios.iter().filter(|&&ratio| ratio < 1.0).count(),
        );
    }
}

fn time_long_histories() {
    println!("faultgauge alone, on a million simulated operations on 3 keys, about 600 unknown:");
    for (name, clients, values) in [("distinct", 200, None), ("5", 5, Some(5))] {
        let shape = simulation::Shape {
            operations: 1_000_000,
            clients,
            keys: 3,
            values,
            unknown_share: 0.0006,
            delay: 100,
        };
        let history = simulation::simulate(shape, &mut fastrand::Rng::with_seed(1));
        let (verdict, seconds) = timed(&history);
        assert_eq!(verdict, Some(true));
        println!("{name} values, {clients} clients: {seconds:.2} s");
    }
}

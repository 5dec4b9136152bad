//! `faultgauge explain`.

use std::path::{Path, PathBuf};

use faultgauge_record::{Moment, TimeError};
use faultgauge_reports::{Analysis, Question, QuestionError};

use crate::failure::{Exit, Failure};
use crate::outer::folder;
use crate::{suite, terminal};

const EXAMPLES: &str = "\
Examples:
  faultgauge explain out
  faultgauge explain out --at 'crash.end + 2s'
  faultgauge explain out --bucket orders/0
  faultgauge explain failing --against passing";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run folder
    run: PathBuf,
    /// Tell what happened around this moment, such as 12.5s or crash.on
    #[arg(long, value_name = "MOMENT", value_parser = moment)]
    at: Option<Moment>,
    /// Tell only what happened to this bucket, such as orders/0
    #[arg(long, value_name = "DATA/N")]
    bucket: Option<String>,
    /// Leave out whatever this passing run has too
    #[arg(long, value_name = "RUN")]
    against: Option<PathBuf>,
}

/// A bare number is seconds, as in the JSON.
fn moment(text: &str) -> Result<Moment, TimeError> {
    match text.parse::<f64>() {
        Ok(_) => format!("{text}s").parse(),
        Err(_) => text.parse(),
    }
}

pub fn execute(args: &Args, json: bool) -> Result<Exit, Failure> {
    let mut analysis = analyse(&args.run)?;
    let other = args.against.as_deref().map(analyse).transpose()?;
    let question = Question {
        at: args.at.as_ref(),
        bucket: args.bucket.as_deref(),
        against: other.as_ref(),
    };
    if let Some(closer) = analysis.closer_look(question) {
        analysis = folder::analyse_with(&args.run, |_| closer)?;
    }
    let bad = |why: QuestionError| Failure::BadInput(format!("{}: {why}", args.run.display()));
    let explanation = analysis.explain(question).map_err(bad)?;
    match json {
        true => terminal::json(&explanation),
        false => terminal::result(explanation.text(terminal::wants_colour())),
    }
    Ok(explanation.verdict.into())
}

fn analyse(run: &Path) -> Result<Analysis, Failure> {
    let mut inside = walkdir::WalkDir::new(run)
        .sort_by_file_name()
        .min_depth(1)
        .max_depth(2)
        .into_iter()
        .flatten();
    if !suite::is_run(run)
        && let Some(one) = inside.find(|entry| suite::is_run(entry.path()))
    {
        return Err(Failure::BadInput(format!(
            "{} is not a run, but holds runs: name one, such as {}",
            run.display(),
            one.path().display()
        )));
    }
    folder::analyse(run)
}

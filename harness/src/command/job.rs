//! `--job`: prints a Kubernetes Job that does the command in shards, in place of doing it.

use faultgauge_plan::InputError;

use crate::failure::{Exit, Failure};
use crate::runner::{self, MOST_SHARDS, Shard};
use crate::terminal;

/// The flags that the Job gives its pods in its own way, or not at all.
const OWN_FLAGS: [&str; 5] = ["--job", "--image", "--claim", "--shard", "--out"];

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "On Kubernetes")]
pub struct Options {
    /// Print an Indexed Job of N shards, and run nothing. With --shard, the Job has only that one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_SHARDS)))]
    job: Option<u32>,
    /// The image of the Job's pods, built from deploy/Dockerfile
    #[arg(
        long,
        value_name = "NAME",
        default_value = "faultgauge",
        requires = "job"
    )]
    image: String,
    /// The ReadWriteMany claim that the pods start in, and keep their results on
    #[arg(
        long,
        value_name = "NAME",
        default_value = "faultgauge-results",
        requires = "job"
    )]
    claim: String,
}

impl Options {
    pub fn is_wanted(&self) -> bool {
        self.job.is_some()
    }

    /// `checked` is what became of planning the work here. A build may be only on the claim.
    pub fn print(
        &self,
        checked: Result<(), InputError>,
        options: &runner::Options,
    ) -> Result<Exit, Failure> {
        match checked {
            Ok(()) | Err(InputError::NoBuild(_)) => {}
            Err(mistake) => return Err(mistake.into()),
        }
        let (count, Shard { number, count: of }) = (self.job.unwrap_or(1), options.shard);
        if ![1, count].contains(&of) {
            return Err(Failure::BadInput(format!(
                "--shard {number}/{of} is not one of --job {count}: write {number}/{count}"
            )));
        }
        let out = options.out.as_ref().map(|out| out.display().to_string());
        if out
            .as_ref()
            .is_some_and(|out| out.starts_with('/') || out.split('/').any(|part| part == ".."))
        {
            return Err(Failure::bad_input(
                "with --job, --out is a folder on the claim: give a path inside it, such as `tonight`",
            ));
        }
        let words = std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned());
        let words = without_own_flags(words);
        let place = out.as_deref().unwrap_or("JOB");
        terminal::note(format_args!(
            "The pods start in the claim {}, so any file that the command names has to be there.\n\
             Once they have ended, `faultgauge report {place}` in the claim joins their results.",
            self.claim
        ));
        let completions = if of == 1 { count } else { 1 };
        let job = format!(
            include_str!("job.yaml"),
            name = words[0],
            completions = completions,
            image = serde_json::json!(self.image),
            claim = serde_json::json!(self.claim),
            first = number,
            count = count,
            out = out.map_or("\"$(JOB)\"".to_owned(), |out| literal(&out)),
            words = Vec::from_iter(words.iter().map(|word| literal(word))).join(", "),
        );
        terminal::result(job.trim_end());
        Ok(Exit::Pass)
    }
}

/// Quoted for YAML, and with nothing in it that Kubernetes would expand.
fn literal(text: &str) -> String {
    serde_json::json!(text.replace('$', "$$")).to_string()
}

fn without_own_flags(mut words: impl Iterator<Item = String>) -> Vec<String> {
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some((flag, _)) if OWN_FLAGS.contains(&flag) => {}
            _ if OWN_FLAGS.contains(&word.as_str()) => drop(words.next()),
            _ => kept.push(word),
        }
    }
    kept
}

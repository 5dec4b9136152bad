//! Runs the commands of the manual, page by page, as a reader would.
//!
//! A comment on the line before a block says what to do with it: `file: NAME` adds it to that file,
//! `replace: NAME` overwrites that file, `exit: N` expects that exit code, and `not run: WHY` passes
//! over it. The binary's own tests parse every command, those that are not run too.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::{Sandbox, finish};

enum Action {
    Write {
        file: String,
        text: String,
        appends: bool,
    },
    Run {
        script: String,
        code: i32,
    },
}

fn actions(page: &str) -> Vec<Action> {
    let block = regex::Regex::new(r"(?ms)(?:^<!-- ([a-z ]+): ([^\n]*) -->\n)?^```(\w*)\n(.*?)^```")
        .unwrap();
    let actions = block.captures_iter(page).filter_map(|found| {
        let part = |index| found.get(index).map_or("", |it| it.as_str());
        let (file, text) = (part(2).to_owned(), part(4).to_owned());
        match (part(1), part(3)) {
            (verb @ ("file" | "replace"), _) => Some(Action::Write {
                file,
                text,
                appends: verb == "file",
            }),
            ("", "sh") => Some(Action::Run {
                script: text,
                code: 0,
            }),
            ("exit", "sh") => Some(Action::Run {
                script: text,
                code: part(2).parse().unwrap(),
            }),
            ("not run" | "", _) => None,
            (other, _) => panic!("unknown comment `{other}`"),
        }
    });
    actions.collect()
}

/// The first block that does not end as the page says, with what it printed.
fn follow(actions: &[Action]) -> Option<String> {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("reader");
    fs::create_dir(&folder).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_faultgauge"))
        .parent()
        .unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    actions.iter().find_map(|action| match action {
        Action::Write {
            file,
            text,
            appends,
        } => {
            let before = fs::read_to_string(folder.join(file))
                .ok()
                .filter(|_| *appends);
            fs::write(folder.join(file), before.unwrap_or_default() + text).unwrap();
            None
        }
        Action::Run { script, code } => {
            let mut shell = Command::new("bash");
            let ran = finish(
                shell
                    .args(["-ec", script])
                    .env("PATH", &path)
                    .current_dir(&folder),
            );
            (ran.code != *code).then(|| {
                format!(
                    "{script}exits with {}:\n{}{}",
                    ran.code, ran.stderr, ran.stdout
                )
            })
        }
    })
}

fn follow_pages(with_servers: bool) {
    let needs_servers =
        regex::Regex::new(r"faultgauge (run|bench|nightly|doctor|hunt|shrink|sweep)").unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let (mut blocks, mut wrong) = (0, Vec::new());
    for page in pages
        .chain([root.join("README.md")])
        .filter(|it| it.extension().is_some_and(|it| it == "md"))
    {
        let actions = actions(&fs::read_to_string(&page).unwrap());
        let scripts = Vec::from_iter(actions.iter().filter_map(|action| match action {
            Action::Run { script, .. } => Some(script),
            Action::Write { .. } => None,
        }));
        if scripts.iter().any(|script| needs_servers.is_match(script)) == with_servers {
            blocks += scripts.len();
            wrong.extend(follow(&actions).map(|why| format!("{}:\n{why}", page.display())));
        }
    }
    assert!(blocks > 3 && wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn the_pages_that_start_no_server_work() {
    follow_pages(false);
}

#[test]
fn a_command_that_fails_is_found() {
    let page = |marker: &str| format!("{marker}```sh\nfaultgauge show nothing\ntrue\n```\n");
    assert!(
        follow(&actions(&page("")))
            .unwrap()
            .contains("exits with 2")
    );
    assert_eq!(follow(&actions(&page("<!-- exit: 2 -->\n"))), None);
}

mod real {
    #[test]
    fn the_pages_that_start_servers_work() {
        super::follow_pages(true);
    }
}

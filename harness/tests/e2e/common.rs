//! Runs the real binary in a folder of its own, as a user would.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// The start of a scenario for the fixture server, whose system file is `fixture.toml`.
pub const FIXTURE: &str = r#"
[cluster]
system = "fixture.toml"

[data]
things = { buckets = 1, replicas = 1 }

[load]
writes = { op = "put", data = "things", rate = "40/s", timeout = "1s" }
"#;

/// A step that ends with the first acknowledged write, without which no run with writes passes.
pub const WRITTEN: &str = "written = { at = '0s', wait = { outcome = 'ok', of = 'writes' } }";

pub struct Sandbox {
    folder: tempfile::TempDir,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        // The name has a space in it, as users' folders do.
        let folder = tempfile::Builder::new().prefix("fault gauge").tempdir();
        let sandbox = Self {
            folder: folder.unwrap(),
        };
        let script = sandbox.write("server.py", include_str!("fixture/server.py"));
        let system = include_str!("fixture/system.toml");
        sandbox.write(
            "fixture.toml",
            system.replace("SERVER_SCRIPT", script.to_str().unwrap()),
        );
        sandbox.write("web.py", include_str!("fixture/web.py"));
        sandbox.write("store.py", include_str!("fixture/store.py"));
        sandbox.write("store.toml", include_str!("fixture/store.toml"));
        sandbox
    }

    /// Has `fixture.toml` start another script, and replaces these parts of it.
    pub fn serve_with(&self, script: &str, changes: &[(&str, &str)]) {
        self.write("server.py", script);
        let changed = changes
            .iter()
            .fold(self.read("fixture.toml"), |text, (old, new)| {
                assert_has(&text, old);
                text.replace(old, new)
            });
        self.write("fixture.toml", changed);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_faultgauge"));
        command
            .args(args)
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        command
    }

    pub fn faultgauge(&self, args: &[&str]) -> Ran {
        finish(&mut self.command(args))
    }

    /// Runs a scenario into the folder `out`, expects this exit code, and returns the summary.
    #[track_caller]
    pub fn run(&self, args: &[&str], code: i32) -> Value {
        let _ = std::fs::remove_dir_all(self.path("out"));
        self.faultgauge(&[&["run", "--out", "out"], args].concat())
            .expect(code);
        self.json("out/summary.json")
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("The test's files are kept in {:?}", self.folder.path());
        }
    }
}

/// Runs a line of words, and expects this exit code.
#[track_caller]
pub fn faultgauge(sandbox: &Sandbox, line: &str, code: i32) -> Ran {
    sandbox
        .faultgauge(&Vec::from_iter(line.split_whitespace()))
        .expect(code)
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stderr, self.stdout);
        self
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// The entry of a summary's list whose `field` is `name`.
#[track_caller]
pub fn entry<'a>(list: &'a Value, field: &str, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry[field] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

pub fn failed_checks(summary: &Value) -> Vec<&str> {
    let checks = summary["checks"].as_array().unwrap().iter();
    checks
        .filter(|check| check["verdict"] == "fail")
        .map(|check| check["name"].as_str().unwrap())
        .collect()
}

#[track_caller]
pub fn observed<'a>(summary: &'a Value, check: &str) -> &'a str {
    let check = entry(&summary["checks"], "name", check);
    check["observed"].as_str().unwrap()
}

pub fn number(value: &Value) -> f64 {
    (value.as_f64()).unwrap_or_else(|| panic!("{value} is no number"))
}

pub fn total(summary: &Value, signal: &str) -> f64 {
    summary["signals"][signal]["total"]
        .as_f64()
        .unwrap_or_else(|| panic!("{signal} was not observed"))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The processes whose command line mentions this path.
pub fn processes_of(path: &Path) -> Vec<i32> {
    let mentions = |process: &procfs::process::Process| {
        process
            .cmdline()
            .unwrap_or_default()
            .iter()
            .any(|word| word.contains(path.to_str().unwrap()))
    };
    procfs::process::all_processes()
        .unwrap()
        .flatten()
        .filter(mentions)
        .map(|process| process.pid)
        .collect()
}

/// A run whose servers only print their version leaves the paths of all jars in its plan.
pub fn download_fluss(sandbox: &Sandbox) -> Value {
    sandbox.run(
        &[
            "fluss/steady",
            "--client",
            "java:1.0.0",
            "--set",
            "cluster.jvm=-version",
        ],
        4,
    );
    sandbox.json("out/plan.json")["software"].take()
}

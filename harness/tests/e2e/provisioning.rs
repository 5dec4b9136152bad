//! Getting software: with stand-ins for Maven and the JDK, and a cache of the test's own.
//!
//! Each scenario requires a feature that its jar lacks, so a run ends once its software is on disk.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::unistd::Pid;
use zip::write::SimpleFileOptions;

use crate::common::{FIXTURE, Ran, Sandbox, assert_has, finish, processes_of, wait_until};

const SOFTWARE: &str = r#"
[artifact.server]
maven = "org.example:server:1.0"

[artifact.home]
maven = "org.example:home:1.0:zip"

[feature.wings]
about = "wings"
artifact = "server"
contains = "Wings.class"

[jvm]
needs = 11
flags = []

[java_client]
probe = "fluss"
artifact.maven = "org.example:client:{version}"
"#;

/// A wrapper that does not `exec`, as version managers' are. Its child hangs while a file says so.
const HANG: &str = r#"/bin/sh -c 'while [ -e "$0" ]; do : >"$0.now"; /bin/sleep 0.05; done' "$DESK/hang-${0##*/}""#;
const MAVEN: &str = r#"[ "$1" = --version ] && { echo "Apache Maven 3.9.9"; exit; }
echo "$4" >>"$DESK/fetched"
echo half >got
HANG
case "$4" in *:zip) from=home.zip ;; *) from=any.jar ;; esac
/bin/cp "$DESK/$from" "$PWD/got""#;
const JAVA: &str = r#"echo 'openjdk version "17.0.1"' >&2"#;
const JAVAC: &str = r#"[ "$1" = -version ] && { echo "javac 17.0.1"; exit; }
echo "$@" >"$DESK/compiled"
HANG
echo class >FlussProbe.class"#;

const CACHE: &str = "my home/.cache/faultgauge";
const SERVER: &str = "my home/.cache/faultgauge/maven/org.example/server-1.0.jar";
const RUN: [&str; 4] = ["run", "my.toml", "--client", "java:1.0"];

struct Machine(Sandbox);

fn zip_of(fill: impl FnOnce(&mut zip::ZipWriter<Cursor<Vec<u8>>>)) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    fill(&mut zip);
    zip.finish().unwrap().into_inner()
}

fn zip_with(name: &str, content: &[u8]) -> Vec<u8> {
    zip_of(|zip| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    })
}

impl Machine {
    fn new() -> Self {
        let machine = Self(Sandbox::new());
        let sandbox = &machine.0;
        fs::create_dir(sandbox.path("bin")).unwrap();
        sandbox.write("fixture.toml", sandbox.read("fixture.toml") + SOFTWARE);
        sandbox.write(
            "my.toml",
            format!("duration = '1s'\nrequires = 'wings'\n{FIXTURE}"),
        );
        sandbox.write("any.jar", zip_with("Main.class", b"code"));
        sandbox.write("home.zip", zip_with("home-1.0/lib/a.jar", b"code"));
        for (name, script) in [("mvn", MAVEN), ("java", JAVA), ("javac", JAVAC)] {
            machine.install(name, script);
        }
        machine
    }

    /// A shell writes it: a file that this process had open could be busy when another test forks.
    fn install(&self, name: &str, script: &str) {
        let script = format!("#!/bin/sh\n{}\n", script.replace("HANG", HANG));
        let path = self.0.path("bin").join(name);
        let mut write = Command::new("/bin/sh");
        finish(
            write
                .args(["-c", r#"printf %s "$0" >"$1""#, &script])
                .arg(&path),
        )
        .expect(0);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn equip(&self, mut command: Command) -> Command {
        for name in ["FAULTGAUGE_CACHE", "XDG_CACHE_HOME", "JAVA_HOME"] {
            command.env_remove(name);
        }
        for (name, folder) in [("PATH", "bin"), ("HOME", "my home"), ("DESK", "")] {
            command.env(name, self.0.path(folder));
        }
        command
    }

    fn faultgauge(&self, args: &[&str]) -> Ran {
        finish(&mut self.equip(self.0.command(args)))
    }

    /// In a process group of its own, with its progress in the file `log`.
    fn start(&self, log: &str) -> Child {
        let mut command = self.equip(self.0.command(&RUN));
        command.stderr(fs::File::create(self.0.path(log)).unwrap());
        command.stdout(Stdio::null()).process_group(0);
        // A shell's background job, which the tests may be, hands down an ignored SIGINT.
        // SAFETY: it is one system call, and installs no handler.
        unsafe { command.pre_exec(|| Ok(signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?)) };
        command.spawn().unwrap()
    }

    #[track_caller]
    fn provisions(&self) -> String {
        let said = self.faultgauge(&RUN).expect(2).stderr;
        assert_has(&said, "needs wings");
        assert_eq!(self.unfinished(), 0);
        said
    }

    fn unfinished(&self) -> usize {
        let items = fs::read_dir(self.0.path(CACHE)).unwrap().flatten();
        let names = items.map(|item| item.file_name().into_string().unwrap());
        names.filter(|name| name.contains("unfinished")).count()
    }

    /// What `doctor` found, and its fix.
    #[track_caller]
    fn complaint(&self, need: &str) -> String {
        let findings = self.faultgauge(&["doctor", "--json"]).expect(4).stdout;
        let findings = serde_json::from_str(&findings).unwrap();
        let finding = crate::common::entry(&findings, "need", need);
        let text = |field: &str| finding[field].as_str().expect("it complains");
        format!("{}\n{}", text("found"), text("fix"))
    }
}

#[test]
fn a_run_that_is_ended_leaves_no_tool_and_no_entry() {
    for (tool, signal) in [
        ("mvn", Signal::SIGKILL),
        ("mvn", Signal::SIGINT),
        ("javac", Signal::SIGKILL),
        ("javac", Signal::SIGTERM),
    ] {
        let machine = Machine::new();
        let hang = machine.0.write(&format!("hang-{tool}"), "");
        let mut run = machine.start("log");
        wait_until("the tool runs", || hang.with_extension("now").exists());
        match signal {
            Signal::SIGKILL => run.kill().unwrap(),
            signal => killpg(Pid::from_raw(run.id() as i32), signal).unwrap(),
        }
        wait_until("the run ends", || run.try_wait().unwrap().is_some());
        wait_until("the tool is gone", || processes_of(&hang).is_empty());
        assert_eq!(machine.0.path(SERVER).exists(), tool != "mvn");
        assert!(!machine.0.path(CACHE).join("probes").exists());
        fs::remove_file(hang).unwrap();
        let own = machine.0.path(CACHE).join("tmp/mine");
        fs::create_dir_all(&own).unwrap();
        assert_has(&machine.provisions(), "building the probe");
        assert!(own.exists());
    }
}

#[test]
fn a_kill_at_any_moment_leaves_only_whole_entries() {
    let machine = Machine::new();
    let many = zip_of(|zip| {
        for number in 0..200 {
            let name = format!("home/{number}");
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(&[7; 1000]).unwrap();
        }
    });
    machine.0.write("home.zip", many);
    let began = std::time::Instant::now();
    machine.provisions();
    let whole = began.elapsed();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        fs::remove_dir_all(machine.0.path(CACHE)).unwrap();
        let mut run = machine.start("log");
        std::thread::sleep(whole.mul_f64(random.f64()));
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until("no tool runs", || {
            processes_of(&machine.0.path("bin")).is_empty()
        });
        assert!(!machine.provisions().contains("damaged"));
    }
}

#[test]
fn two_runs_fill_a_cold_cache_once() {
    let machine = Machine::new();
    let hang = machine.0.write("hang-mvn", "");
    let first = machine.start("first");
    wait_until("Maven runs", || hang.with_extension("now").exists());
    let second = machine.start("second");
    wait_until("the second waits", || {
        machine.0.read("second").contains("waiting for another run")
    });
    assert_eq!(machine.unfinished(), 1);
    fs::remove_file(hang).unwrap();
    for (mut run, log) in [(first, "first"), (second, "second")] {
        run.wait().unwrap();
        assert_has(&machine.0.read(log), "needs wings");
    }
    assert_eq!(machine.0.read("fetched").lines().count(), 3);
    fs::remove_file(machine.0.path("bin/mvn")).unwrap();
    fs::remove_file(machine.0.path("bin/javac")).unwrap();
    machine.provisions();
}

#[test]
fn a_broken_download_is_not_kept() {
    let machine = Machine::new();
    let (sandbox, jar) = (&machine.0, zip_with("Main.class", b"code"));
    let refused = |code: i32, message: &str| {
        assert_has(&machine.faultgauge(&RUN).expect(code).stderr, message);
        assert!(!sandbox.path(SERVER).exists() && machine.unfinished() == 0);
    };
    sandbox.write("any.jar", &jar[..jar.len() / 2]);
    refused(
        2,
        "delete org/example/server/1.0 from Maven's local repository",
    );
    sandbox.write("any.jar", jar);

    let system = sandbox.read("fixture.toml");
    let pinned = system.replace("server:1.0\"", "server:1.0\"\nsha256.'1.0' = 'abc'");
    sandbox.write("fixture.toml", &pinned);
    refused(2, "has the wrong checksum");
    sandbox.write("fixture.toml", system);

    machine.install("mvn", &MAVEN.replace("HANG", "kill -9 $$"));
    refused(4, "SIGKILL");
    machine.install("mvn", MAVEN);
    machine.provisions();
    sandbox.write("fixture.toml", pinned);
    assert_has(
        &machine.faultgauge(&RUN).expect(2).stderr,
        "has the wrong checksum",
    );
}

#[test]
fn a_damaged_entry_is_made_again() {
    let machine = Machine::new();
    machine.provisions();
    for file in ["server-1.0.jar", "a.jar", "FlussProbe.class"] {
        let mut all = walkdir::WalkDir::new(machine.0.path(CACHE))
            .into_iter()
            .flatten();
        let found = all.find(|it| it.file_type().is_file() && it.file_name() == file);
        let path = found.unwrap().into_path();
        let whole = fs::read(&path).unwrap();
        for damage in [
            |path: &_| fs::write(path, "rot"),
            |path: &_| fs::remove_file(path),
        ] {
            damage(&path).unwrap();
            assert_has(&machine.provisions(), "is damaged");
            assert_eq!(fs::read(&path).unwrap(), whole);
        }
    }
}

#[test]
fn a_snapshot_is_asked_for_each_time() {
    let machine = Machine::new();
    for content in [b"one", b"one", b"two"] {
        machine.0.write("any.jar", zip_with("Main.class", content));
        let ran = machine.faultgauge(&["run", "my.toml", "--client", "java:2-SNAPSHOT"]);
        assert_has(&ran.stderr, "needs wings");
    }
    assert_eq!(machine.0.read("fetched").matches("SNAPSHOT").count(), 3);
    let kept = fs::read_dir(machine.0.path(CACHE).join("snapshots"));
    assert_eq!(kept.unwrap().count(), 2);
}

#[test]
fn a_full_disk_is_named_and_keeps_nothing_unfinished() {
    let machine = Machine::new();
    fs::create_dir_all(machine.0.path(CACHE)).unwrap();
    machine
        .0
        .write("home.zip", zip_with("home/large", &vec![0; 2 << 20]));
    let script = r#"/bin/mount -t tmpfs -o size=1m none "$1" || exit
        "$0" run my.toml; echo "exit $?"; "$0" doctor; /bin/ls "$1""#;
    let mut command = machine.equip(Command::new("/usr/bin/unshare"));
    command.args([
        "-Urm",
        "/bin/sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_faultgauge"),
        CACHE,
    ]);
    let ran = finish(command.current_dir(machine.0.path(""))).expect(0);
    assert_has(&ran.stderr, "make room there, or set FAULTGAUGE_CACHE");
    for part in ["exit 4", "0 MiB free", "fix: make room there"] {
        assert_has(&ran.stdout, part);
    }
    assert!(!ran.stdout.contains("unfinished") && !ran.stdout.contains("unpacked"));
}

#[test]
fn a_missing_or_old_tool_is_named_and_doctor_gives_the_fix() {
    let old_maven = r#"echo "Apache Maven 3.0.5 (r01)"; [ "$1" = --version ]"#;
    for (tool, script, message, package) in [
        ("java", "", "`java` is not installed", "jdk"),
        (
            "java",
            "echo 'java version \"1.8.0_402\"'",
            "is Java 8, and 11 or later",
            "jdk",
        ),
        ("javac", "", "`javac` is not installed", "jdk"),
        (
            "javac",
            "echo javac 1.8.0_402",
            "is Java 8, and 11 or later",
            "jdk",
        ),
        ("mvn", "", "`mvn` is not installed", "maven"),
        (
            "mvn",
            old_maven,
            "is Maven 3.0.5, and 3.3 or later",
            "maven",
        ),
        (
            "mvn",
            "echo JAVA_HOME is wrong; exit 1",
            "does not start: JAVA_HOME is wrong",
            "maven",
        ),
    ] {
        let machine = Machine::new();
        match script {
            "" => fs::remove_file(machine.0.path("bin").join(tool)).unwrap(),
            script => machine.install(tool, script),
        }
        let said = machine.faultgauge(&RUN).expect(4).stderr;
        assert_has(&said, message);
        assert_has(&said, "`faultgauge doctor` gives the fix");
        let complaint = machine.complaint(tool);
        assert_has(&complaint, message);
        assert_has(complaint.split_once("apt-get install").unwrap().1, package);
    }
}

#[test]
fn a_newer_compiler_builds_for_the_java_that_will_run() {
    let machine = Machine::new();
    machine.install("javac", &JAVAC.replace("17.0.1", "25"));
    machine.provisions();
    assert_has(&machine.0.read("compiled"), "--release 17");
}

#[test]
fn an_archive_stays_inside_its_folder() {
    let machine = Machine::new();
    let outside = machine.0.path("outside");
    let link = zip_of(|zip| {
        let options = SimpleFileOptions::default();
        zip.add_symlink("home/link", machine.0.path("").display(), options)
            .unwrap();
        zip.start_file("home/link/outside", options).unwrap();
    });
    for (zip, message) in [
        (
            zip_with("home/../../../../../../outside", b""),
            "is no path inside",
        ),
        (
            zip_with(outside.to_str().unwrap(), b""),
            "is no path inside",
        ),
        (link, "is a link"),
    ] {
        let _ = fs::remove_dir_all(machine.0.path(CACHE));
        machine.0.write("home.zip", zip);
        assert_has(&machine.faultgauge(&RUN).expect(2).stderr, message);
        assert!(!outside.exists() && !machine.0.path(CACHE).join("unpacked").exists());
    }
}

#[test]
fn a_client_that_is_a_device_is_refused() {
    let ran = Machine::new().faultgauge(&["run", "my.toml", "--client", "java:/dev/zero"]);
    assert_has(&ran.expect(2).stderr, "/dev/zero is not a file");
}

#[test]
fn a_cache_whose_path_java_would_split_is_refused() {
    let machine = Machine::new();
    let system = machine.0.read("fixture.toml");
    machine.0.write(
        "fixture.toml",
        system.replace("[jvm]", "[jvm]\nagent = 'server'"),
    );
    for cache in ["a:b", "a=b"] {
        let mut command = machine.equip(machine.0.command(&RUN));
        let ran = finish(command.env("FAULTGAUGE_CACHE", cache)).expect(2);
        assert_has(&ran.stderr, "Java cannot use a path that holds");
    }
}

#[test]
fn the_password_of_a_mirror_is_not_repeated() {
    let machine = Machine::new();
    let fails = "echo '[ERROR] Could not transfer from/to m (https://me:s3cret@mirror.example/x): 401'; exit 1";
    machine.install("mvn", &MAVEN.replace("HANG", fails));
    for command in ["run", "nightly"] {
        let ran = machine
            .faultgauge(&[command, "my.toml", "--out", "out"])
            .expect(4);
        assert_has(&ran.stderr, "(https://mirror.example): 401");
        assert!(!(ran.stderr + &ran.stdout).contains("s3cret"));
        assert!(!machine.0.path("out").exists());
    }
}

mod real {
    use super::*;

    #[test]
    fn only_set_up_starts_from_an_archive_of_classes_and_a_damaged_one_is_made_again() {
        let sandbox = Sandbox::new();
        // With the first flag, a JVM that cannot use its archive does not start.
        let scenario = r#"
            duration = "kill.end"
            cluster = { system = "fluss", nodes.tablet = 1, jvm = ["-Xshare:on", "-Xlog:cds"] }
            step.kill = { at = "0s", fault = "kill", nodes = "tablet", for = "1s" }"#;
        sandbox.write("restart.toml", scenario);
        let uses = |out: &str| {
            let mut command = sandbox.command(&["run", "restart.toml", "--out", out]);
            finish(command.env("FAULTGAUGE_CACHE", sandbox.path("cache"))).expect(0);
            assert!(!sandbox.path(out).join("class-lists").exists());
            let log = sandbox.read(&format!("{out}/nodes/tablet-1/server.log"));
            let opened = log.lines().filter(|line| line.contains("Opened archive"));
            Vec::from_iter(opened.map(|line| line.contains("class-data")))
        };
        assert_eq!(uses("cold"), [false, false]);
        assert_eq!(uses("warm"), [true, false]);
        for entry in fs::read_dir(sandbox.path("cache/class-data")).unwrap() {
            let archive = entry.unwrap().path().join("classes.jsa");
            fs::remove_file(&archive).unwrap();
            fs::write(archive, "damaged").unwrap();
        }
        assert_eq!(uses("damaged"), [false, false]);
        assert_eq!(uses("mended"), [true, false]);
    }
}

//! `faultgauge doctor`: what a run needs of this machine, and the fix for whatever is missing.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use faultgauge_faults::{Fault, find_tool};
use serde::Serialize;

use crate::failure::{Exit, Failure};
use crate::provision::{Cache, JdkTool, MAKE_ROOM, find_maven};
use crate::{outer, terminal};

/// Enough for one more build of a built-in system.
const CACHE_ROOM_MIB: u64 = 300;

#[derive(Serialize)]
struct Finding {
    need: &'static str,
    found: String,
    /// Only some faults need it, and a scenario that has one is refused without it.
    optional: bool,
    /// `None` when all is well.
    fix: Option<String>,
}

impl Finding {
    fn new(
        need: &'static str,
        found: Result<String, impl Display>,
        fix: impl FnOnce() -> String,
    ) -> Self {
        Self {
            need,
            optional: false,
            fix: found.is_err().then(fix),
            found: found.unwrap_or_else(|why| why.to_string()),
        }
    }

    fn tool(need: &'static str, path: Option<PathBuf>, purpose: &str, packages: [&str; 2]) -> Self {
        let found = path
            .map(|path| path.display().to_string())
            .ok_or_else(|| format!("not installed; it {purpose}"));
        Self::new(need, found, || install(packages))
    }
}

fn install([debian, fedora]: [&str; 2]) -> String {
    format!("sudo apt-get install {debian}   (Fedora: sudo dnf install {fedora})")
}

pub fn execute(json: bool) -> Exit {
    let iproute = ["iproute2", "iproute"];
    let maven = find_maven().map(|(path, version)| format!("{} (Maven {version})", path.display()));
    let mut findings = vec![
        Finding::tool("ip", find_tool("ip"), "builds the lab's network", iproute),
        Finding::tool("ss", find_tool("ss"), "lists and cuts connections", iproute),
        Finding::tool("nft", find_tool("nft"), "makes partitions", ["nftables"; 2]),
        jdk_tool("java"),
        jdk_tool("javac"),
        Finding::new("mvn", maven, || with_java_home(install(["maven"; 2]))),
        Finding::new("cache", cache_with_room(), || MAKE_ROOM.to_owned()),
    ];
    if find_tool("ip").is_some() {
        let lab = outer::try_lab().map(|()| "namespaces and a bridge work without root".to_owned());
        findings.push(Finding::new("lab", lab, || {
            lab_fix(|path| std::fs::read_to_string(Path::new(path)).ok()).to_owned()
        }));
    }

    findings.extend(optional_needs());

    let problems = findings
        .iter()
        .filter(|finding| finding.fix.is_some() && !finding.optional)
        .count();
    if json {
        terminal::json(&findings);
    } else {
        for Finding {
            need,
            found,
            fix,
            optional,
        } in &findings
        {
            terminal::result(format_args!(
                "{:<8}{need:<7}{found}",
                match (fix, optional) {
                    (None, _) => "ok",
                    (Some(_), true) => "absent",
                    (Some(_), false) => "MISSING",
                }
            ));
            fix.iter()
                .for_each(|fix| terminal::result(format_args!("{:15}fix: {fix}", "")));
        }
        terminal::result(if problems == 0 {
            "\nThis machine can run a lab."
        } else {
            "\nApply the fixes above, then ask again."
        });
    }
    if problems == 0 {
        Exit::Pass
    } else {
        Exit::Error
    }
}

fn jdk_tool(name: &'static str) -> Finding {
    let found = JdkTool::find(name, JdkTool::OLDEST)
        .map(|JdkTool { path, major }| format!("{} (Java {major})", path.display()));
    Finding::new(name, found, || {
        with_java_home(install([
            "default-jdk-headless",
            "java-latest-openjdk-devel",
        ]))
    })
}

/// Installing does not help while `JAVA_HOME` names an old or a missing Java.
fn with_java_home(fix: String) -> String {
    match std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        Some(home) => format!(
            "{fix}, and see that JAVA_HOME, now {}, is a current JDK or unset",
            home.display()
        ),
        None => fix,
    }
}

fn cache_with_room() -> Result<String, Failure> {
    let cache = Cache::open()?;
    let (root, name) = (cache.root(), cache.root().display());
    let disk = std::fs::create_dir_all(root)
        .and_then(|()| tempfile::tempfile_in(root))
        .and_then(|file| Ok(nix::sys::statvfs::fstatvfs(&file)?))
        .map_err(Failure::cannot("write to", root))?;
    match disk.blocks_available().saturating_mul(disk.fragment_size()) >> 20 {
        free if free < CACHE_ROOM_MIB => {
            Err(Failure::Harness(format!("{name} has only {free} MiB free")))
        }
        _ => Ok(name.to_string()),
    }
}

fn optional_needs() -> [Finding; 2] {
    let fsync = match Fault::fsync_obstacle() {
        None => Ok("a seccomp listener works".to_owned()),
        Some(why) => Err(format!(
            "only slow-fsync and failing-fsync need this: {why}"
        )),
    };
    [
        Finding::tool(
            "clock",
            Fault::faketime(),
            "is libfaketime, which only clock-skew needs",
            ["libfaketime"; 2],
        ),
        Finding::new("fsync", fsync, || {
            "use a newer kernel, or run outside the sandbox that listens to system calls".to_owned()
        }),
    ]
    .map(|finding| Finding {
        optional: true,
        ..finding
    })
}

/// Finds which of the usual restrictions on user namespaces is in force.
fn lab_fix(read: impl Fn(&str) -> Option<String>) -> &'static str {
    let is = |path: &str, value: &str| read(path).is_some_and(|text| text.trim() == value);
    if [
        "/.dockerenv",
        "/run/.containerenv",
        "/var/run/secrets/kubernetes.io/serviceaccount/namespace",
    ]
    .into_iter()
    .any(|path| read(path).is_some())
    {
        "this is a container; start it with --privileged, or with --security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
    } else if is(
        "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        "1",
    ) {
        "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0   (Ubuntu 23.10 and later restrict user namespaces)"
    } else if is("/proc/sys/kernel/unprivileged_userns_clone", "0") {
        "sudo sysctl -w kernel.unprivileged_userns_clone=1"
    } else if is("/proc/sys/user/max_user_namespaces", "0") {
        "sudo sysctl -w user.max_user_namespaces=10000"
    } else {
        "allow unprivileged user namespaces, and load the kernel's modules: sudo modprobe -a veth bridge"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_restriction_gets_its_own_fix() {
        let with = |file: &'static str, text: &'static str| {
            lab_fix(move |path| path.ends_with(file).then(|| text.to_owned()))
        };
        assert!(
            with("apparmor_restrict_unprivileged_userns", "1\n")
                .contains("apparmor_restrict_unprivileged_userns=0")
        );
        assert!(with("apparmor_restrict_unprivileged_userns", "0\n").contains("modprobe"));
        assert!(with(".dockerenv", "").contains("--privileged"));
        assert!(with("max_user_namespaces", "0\n").contains("max_user_namespaces=10000"));
    }
}

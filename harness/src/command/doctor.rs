//! `faultgauge doctor`: what a run needs of this machine, and the fix for whatever is missing.

use std::path::{Path, PathBuf};

use faultgauge_faults::{Fault, find_tool};
use serde::Serialize;

use crate::failure::Exit;
use crate::provision::{Cache, find_java, find_jdk_tool};
use crate::{outer, terminal};

/// What the built-in systems need.
const JAVA: u32 = 11;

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
        found: Result<String, String>,
        fix: impl FnOnce() -> String,
    ) -> Self {
        Self {
            need,
            optional: false,
            fix: found.is_err().then(fix),
            found: found.unwrap_or_else(|why| why),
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
    let jdk = ["openjdk-17-jdk-headless", "java-17-openjdk-devel"];
    let iproute = ["iproute2", "iproute"];
    let cache = Cache::locate().and_then(|cache| {
        cache
            .workbench()
            .map(|_| cache.root().display().to_string())
    });
    let mut findings = vec![
        Finding::tool("ip", find_tool("ip"), "builds the lab's network", iproute),
        Finding::tool("ss", find_tool("ss"), "lists and cuts connections", iproute),
        Finding::tool("nft", find_tool("nft"), "makes partitions", ["nftables"; 2]),
        Finding::new(
            "java",
            find_java(JAVA).map(|(path, major)| format!("{} (Java {major})", path.display())),
            || install(jdk),
        ),
        Finding::tool(
            "javac",
            find_jdk_tool("javac"),
            "builds the probe for Java clients",
            jdk,
        ),
        Finding::tool(
            "mvn",
            find_tool("mvn"),
            "fetches servers that are not in the cache",
            ["maven"; 2],
        ),
        Finding::new(
            "cache",
            cache.map_err(|failure| failure.to_string()),
            || "set FAULTGAUGE_CACHE to a folder that you can write to".to_owned(),
        ),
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

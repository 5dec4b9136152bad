//! Points the lab's processes at its resolver, with mounts that only the lab sees.

use std::fs;
use std::io;
use std::net::Ipv4Addr;
use std::path::Path;

use nix::mount::{MsFlags, mount};

use crate::SCRATCH;

/// glibc asks the host's cache daemon first, if its socket is here.
const NSCD: &str = "/var/run/nscd";

/// A server's name cannot start with a dot, so this is no server's folder.
fn folder() -> String {
    format!("{SCRATCH}/.names")
}

pub(super) fn java_security() -> String {
    format!("{}/java.security", folder())
}

pub(super) fn install(resolver: Ipv4Addr, cache_seconds: u32) -> io::Result<()> {
    fs::create_dir_all(folder())?;
    // A JVM's defaults are 30 s and 10 s, and this keeps their ratio.
    let caching = format!(
        "networkaddress.cache.ttl={cache_seconds}\nnetworkaddress.cache.negative.ttl={}\n",
        cache_seconds / 3
    );
    fs::write(java_security(), caching)?;
    cover(
        "resolv.conf",
        &format!("nameserver {resolver}\noptions timeout:1 attempts:3\n"),
    )?;
    // Another source, such as systemd-resolved, would ask the host's resolver through a socket file.
    if let Ok(sources) = fs::read_to_string("/etc/nsswitch.conf") {
        let others = sources
            .lines()
            .filter(|line| !line.trim_start().starts_with("hosts"));
        let lines: Vec<&str> = others.chain(["hosts: files dns\n"]).collect();
        cover("nsswitch.conf", &lines.join("\n"))?;
    }
    if Path::new(NSCD).is_dir() {
        mount(
            Some("tmpfs"),
            NSCD,
            Some("tmpfs"),
            MsFlags::empty(),
            None::<&str>,
        )?;
    }
    Ok(())
}

/// Shows this text in place of a file in `/etc`, which itself stays as it is.
fn cover(name: &str, text: &str) -> io::Result<()> {
    let (own, hosts) = (
        Path::new(&folder()).join(name),
        Path::new("/etc").join(name),
    );
    fs::write(&own, text)?;
    let none = None::<&str>;
    mount(Some(&own), &hosts, none, MsFlags::MS_BIND, none).map_err(|cause| {
        io::Error::other(format!("cannot mount over {}: {cause}", hosts.display()))
    })
}

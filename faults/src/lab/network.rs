//! The lab's network: one bridge, and a namespace with one address for each host.
//!
//! Addresses lie in 127.77.0.0/24, so nothing in the lab can reach a real network.

use std::fs::{self, File};
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use nix::sched::{CloneFlags, setns, unshare};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::LabError;
use super::node::Extensions;

/// The last byte of the bridge's address, from which the harness and all clients connect.
pub(crate) const BRIDGE: u8 = 254;

/// The same for the host from which the harness observes. No fault acts on it, or counts its traffic.
pub(crate) const OBSERVER: u8 = 253;

pub(crate) fn address(last_byte: u8) -> Ipv4Addr {
    Ipv4Addr::new(127, 77, 0, last_byte)
}

/// Looks on the `PATH`, and in the folders that an ordinary user's `PATH` tends to lack.
pub fn find_tool(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let extra = ["/usr/sbin", "/sbin"].map(PathBuf::from);
    std::env::split_paths(&path)
        .chain(extra)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}

/// A network namespace on the bridge.
pub(crate) struct Host {
    namespace: Arc<File>,
    /// It never changes, so a rule that names it follows the host to a new address.
    pub mac: String,
    pub extensions: Extensions,
}

impl Host {
    /// Builds the bridge in this process's own namespace.
    pub async fn bridge() -> Result<Self, LabError> {
        let host = Self::this_thread(BRIDGE).map_err(LabError::Namespace)?;
        // A bridge with no address of its own takes one from its ports, and changes with them.
        host.ip(&format!("link add eth0 address {} type bridge", host.mac))
            .await?;
        host.bring_up(BRIDGE).await?;
        Ok(host)
    }

    pub async fn attach(bridge: &Self, number: u8) -> Result<Self, LabError> {
        let in_new_namespace = move || {
            unshare(CloneFlags::CLONE_NEWNET)?;
            Self::this_thread(number)
        };
        let host = std::thread::spawn(in_new_namespace)
            .join()
            .expect("creating a namespace does not panic")
            .map_err(LabError::Namespace)?;
        let namespace = format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            host.namespace.as_raw_fd()
        );
        bridge
            .ip(&format!(
                "link add host{number} type veth peer name eth0 address {} netns {namespace}\n\
                 link set host{number} master eth0 up",
                host.mac
            ))
            .await?;
        host.bring_up(number).await?;
        Ok(host)
    }

    /// Stands in for the host of a server outside the lab. No tool can start in it.
    pub fn none() -> io::Result<Self> {
        Ok(Self {
            namespace: Arc::new(File::open("/dev/null")?),
            mac: String::new(),
            extensions: Extensions::default(),
        })
    }

    pub(super) fn this_thread(number: u8) -> io::Result<Self> {
        fs::write("/proc/sys/net/ipv4/conf/all/route_localnet", "1")?;
        let namespace = Arc::new(File::open("/proc/thread-self/ns/net")?);
        Ok(Self {
            namespace,
            mac: format!("02:77:00:00:00:{number:02x}"),
            extensions: Extensions::default(),
        })
    }

    /// Loopback is narrowed to one address, or it would swallow the lab's range.
    async fn bring_up(&self, number: u8) -> Result<(), LabError> {
        self.ip("link set lo up\naddress del 127.0.0.1/8 dev lo\naddress add 127.0.0.1/32 dev lo\nlink set eth0 up")
            .await?;
        self.add_address(address(number)).await
    }

    pub async fn add_address(&self, address: Ipv4Addr) -> Result<(), LabError> {
        self.ip(&format!("address add {address}/24 dev eth0 scope global"))
            .await
    }

    pub async fn remove_address(&self, address: Ipv4Addr) -> Result<(), LabError> {
        self.ip(&format!("address del {address}/24 dev eth0")).await
    }

    pub async fn forget_neighbours(&self) -> Result<(), LabError> {
        self.ip("neighbour flush dev eth0").await
    }

    async fn ip(&self, commands: &str) -> Result<(), LabError> {
        self.run("ip", &["-batch", "-"], commands).await.map(drop)
    }

    /// Runs a tool inside this host and returns what it printed.
    pub async fn run(
        &self,
        tool: &'static str,
        args: &[&str],
        input: &str,
    ) -> Result<String, LabError> {
        let failed = |message: String| LabError::Tool { tool, message };
        let mut command = Command::new(find_tool(tool).ok_or(LabError::MissingTool(tool))?);
        command
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        self.contain(&mut command);
        let mut child = command.spawn().map_err(|error| failed(error.to_string()))?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        // A tool that stops reading early explains itself through its status.
        let _ = stdin.write_all(input.as_bytes()).await;
        drop(stdin);
        let output = child
            .wait_with_output()
            .await
            .map_err(|error| failed(error.to_string()))?;
        if !output.status.success() {
            return Err(failed(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Does the work on a thread inside this host. A socket that it opens stays there.
    pub fn inside<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let enter_and_work = || {
            setns(&*self.namespace, CloneFlags::CLONE_NEWNET)?;
            work()
        };
        std::thread::scope(|scope| scope.spawn(enter_and_work).join())
            .expect("the work does not panic")
    }

    /// The number by which the kernel knows its namespace.
    pub fn id(&self) -> Option<u64> {
        Some(self.namespace.metadata().ok()?.ino())
    }

    /// Moves this thread to this host.
    pub fn enter(&self) {
        setns(&*self.namespace, CloneFlags::CLONE_NEWNET).expect("the lab owns its namespaces");
    }

    /// Makes the command start inside this host.
    pub fn contain(&self, command: &mut Command) {
        let namespace = Arc::clone(&self.namespace);
        // SAFETY: setns is one system call, which neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || Ok(setns(&*namespace, CloneFlags::CLONE_NEWNET)?)) };
    }
}

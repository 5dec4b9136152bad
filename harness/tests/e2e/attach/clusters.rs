//! Clusters that a test starts on loopback, without faultgauge.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::common::{Sandbox, download_fluss, finish, wait_until};

/// Killed when dropped.
pub struct Server(Child);

impl Server {
    /// It runs in the folder `name`, which then holds `pid` and `log`.
    fn start(sandbox: &Sandbox, name: &str, files: &[(&str, &str)], words: &[&str]) -> Self {
        fs::create_dir(sandbox.path(name)).unwrap();
        for (file, text) in files {
            sandbox.write(&format!("{name}/{file}"), text);
        }
        let log = File::create(sandbox.path(name).join("log")).unwrap();
        let child = Command::new(words[0])
            .args(&words[1..])
            .current_dir(sandbox.path(name))
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        sandbox.write(&format!("{name}/pid"), child.id().to_string());
        Self(child)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// They lie below the range that the kernel hands out, so that no connection takes one first.
fn free_ports<const N: usize>() -> [u16; N] {
    let free = || {
        let mut draws = std::iter::repeat_with(|| fastrand::u16(12_000..32_000));
        draws
            .find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok())
            .unwrap()
    };
    [(); N]
        .map(|()| free())
        .map(|held| held.local_addr().unwrap().port())
}

fn wait_for_log(sandbox: &Sandbox, server: &str, line: &str) {
    wait_until(&format!("{server} logs `{line}`"), || {
        sandbox.read(&format!("{server}/log")).contains(line)
    });
}

/// Starts the fixture server, and returns the `[cluster]` table that attaches to it.
pub fn fixture(sandbox: &Sandbox) -> (Server, String) {
    let [port] = free_ports();
    let settings = format!("listen: 127.0.0.1:{port}\nstore: store\n");
    let words = ["/usr/bin/python3", "-S", "../server.py"];
    let server = Server::start(sandbox, "server", &[("server.conf", &settings)], &words);
    wait_for_log(sandbox, "server", "listening on");
    let table =
        format!("[cluster]\nsystem = \"fixture.toml\"\nattach.server-7 = \"localhost:{port}\"");
    (server, table)
}

/// One member.
pub struct Etcd {
    pub port: u16,
    _server: Server,
}

impl Etcd {
    pub fn start(sandbox: &Sandbox) -> Self {
        let ports = free_ports();
        let [client, peer] = ports.map(|port| format!("http://127.0.0.1:{port}"));
        let settings = format!(
            "name: own\nlisten-client-urls: {client}\nadvertise-client-urls: {client}\n\
             listen-peer-urls: {peer}\ninitial-advertise-peer-urls: {peer}\n\
             initial-cluster: own={peer}\nenable-grpc-gateway: true\n"
        );
        let words = ["etcd", "--config-file", "etcd.yaml"];
        Self {
            port: ports[0],
            _server: Server::start(sandbox, "etcd", &[("etcd.yaml", &settings)], &words),
        }
    }

    /// The answer to a request that succeeded.
    pub fn post(&self, call: &str, body: &str) -> Option<Value> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        let head = format!(
            "POST /v3/kv/{call} HTTP/1.0\r\nContent-Length: {}",
            body.len()
        );
        stream
            .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
            .ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok()?;
        let (_, body) = answer
            .strip_prefix("HTTP/1.0 200")?
            .split_once("\r\n\r\n")?;
        serde_json::from_str(body).ok()
    }
}

/// ZooKeeper, a coordinator, and tablet servers that count from 0, as the Helm chart's do.
pub struct Fluss {
    /// The `[cluster]` table that attaches to it.
    pub table: String,
    coordinator: String,
    client_class_path: String,
    _servers: Vec<Server>,
}

const JAVA: [&str; 6] = [
    "java",
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "-Dlog4j2.level=info",
];

impl Fluss {
    pub fn start(sandbox: &Sandbox) -> Self {
        let software = download_fluss(sandbox);
        let jars = software["servers"]["artifacts"]
            .as_object()
            .unwrap()
            .values();
        let jars: Vec<&str> = jars.map(|jar| jar.as_str().unwrap()).collect();
        let class_path = jars.join(":");
        let java = |name: &str, file: (&str, &str), words: &[&str]| {
            Server::start(
                sandbox,
                name,
                &[file],
                &[&JAVA[..], &["-cp", &class_path], words].concat(),
            )
        };
        let [zookeeper, ports @ ..] = free_ports::<7>();
        let settings = format!(
            "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort={zookeeper}\nmaxClientCnxns=0\n\
             admin.enableServer=false\n4lw.commands.whitelist=srvr,mntr\n"
        );
        let main =
            "org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.quorum.QuorumPeerMain";
        let mut servers = vec![java(
            "zookeeper-1",
            ("zoo.cfg", &settings),
            &[main, "./zoo.cfg"],
        )];
        let mut table = format!(
            "[cluster]\nsystem = \"fluss\"\nconfig.zookeeper.path.root = \"/prod\"\n\
             [cluster.attach]\nzookeeper-1 = \"127.0.0.1:{zookeeper}\"\n"
        );
        let all = [
            (
                "coordinator",
                0,
                "org.apache.fluss.server.coordinator.CoordinatorServer",
            ),
            ("tablet", 0, "org.apache.fluss.server.tablet.TabletServer"),
            ("tablet", 1, "org.apache.fluss.server.tablet.TabletServer"),
        ];
        for ((role, id, main), ports) in all.into_iter().zip(ports.chunks(2)) {
            let (name, port, metrics) = (format!("{role}-{id}"), ports[0], ports[1]);
            let settings = format!(
                "bind.listeners: FLUSS://127.0.0.1:{port}\nzookeeper.address: 127.0.0.1:{zookeeper}\n\
                 tablet-server.id: {id}\ndata.dir: {}\nremote.data.dir: {}\n\
                 metrics.reporters: prometheus\nmetrics.reporter.prometheus.port: {metrics}\n\
                 server.buffer.memory-size: 32mb\nserver.buffer.per-request-memory-size: 1mb\n\
                 zookeeper.path.root: /prod\nzookeeper.client.retry-wait: 500ms\nlog.index.file-size: 256kb\n",
                sandbox.path(&name).join("data").display(),
                sandbox.path("remote").display(),
            );
            servers.push(java(
                &name,
                ("server.yaml", &settings),
                &[main, "--configDir", "."],
            ));
            table += &format!(
                "{name} = {{ endpoint = \"127.0.0.1:{port}\", ports.{role}-metrics = {metrics} }}\n"
            );
        }
        wait_for_log(
            sandbox,
            "coordinator-0",
            "End initializing coordinator context",
        );
        wait_for_log(sandbox, "tablet-0", "Registered tablet server");
        wait_for_log(sandbox, "tablet-1", "Registered tablet server");
        let words = software["clients"][0]["words"].as_array().unwrap();
        let mut from_class_path = words.iter().skip_while(|word| *word != "-cp");
        Self {
            table,
            coordinator: format!("127.0.0.1:{}", ports[0]),
            client_class_path: from_class_path.nth(1).unwrap().as_str().unwrap().to_owned(),
            _servers: servers,
        }
    }

    /// What Fluss's own client finds on the cluster, after it has done `fill` or only `show`.
    pub fn foreign(&self, sandbox: &Sandbox, verb: &str) -> String {
        let source = sandbox.write("Foreign.java", include_str!("Foreign.java"));
        let mut command = Command::new("java");
        command
            .args(&JAVA[2..5])
            .args(["-Dlog4j2.level=off", "-cp", &self.client_class_path]);
        finish(command.arg(source).args([&self.coordinator, verb]))
            .expect(0)
            .stdout
    }
}

//! A Kubernetes cluster in namespaces of its own, and commands that run beside it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Ran, Sandbox, finish, wait_until};

const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
pub const ON_A_CLAIM: &str = "persistentVolumeClaim: { claimName: shared }";

/// The start of a scenario for the StatefulSet `shelf`. It ends inside `[cluster.attach.kubernetes]`.
pub const SHELF: &str = r#"
data.things = {}
load.writes = { op = "put", data = "things", rate = "20/s", timeout = "1s" }

[cluster]
system = "shelf.toml"

[cluster.attach.kubernetes]
context = "least"
namespace = "test"
roles.server = "app=shelf"
"#;

pub struct Cluster {
    process: Child,
    pub sandbox: Sandbox,
}

impl Cluster {
    /// Its namespace `test` has opted in. The context `least` has just the rights of `deploy/rbac.yaml`.
    pub fn start() -> Self {
        let (sandbox, fixture) = (Sandbox::new(), Path::new(SOURCE).join("tests/e2e/fixture"));
        sandbox.write("shelf.toml", include_str!("shelf.toml"));
        sandbox.write("images.json", "{}");
        let process = Command::new("unshare")
            .args(
                "--map-root-user --net --mount --pid --fork --kill-child /usr/bin/python3 -B"
                    .split(' '),
            )
            .arg(fixture.join("kubernetes/cluster.py"))
            .env("PATH", path())
            .current_dir(sandbox.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(sandbox.path("cluster.log")).unwrap())
            .spawn();
        let mut cluster = Self {
            process: process.unwrap(),
            sandbox,
        };
        cluster.until_ready();
        for version in ["1", "2"] {
            let files = json!({"/opt/shelf.py": fixture.join("shelf.py"), "/opt/web.py": fixture.join("web.py")});
            cluster.add_image(
                &format!("shelf:{version}"),
                "/",
                files,
                json!({"VERSION": version}),
            );
        }
        cluster.kubectl("create namespace test");
        cluster.kubectl("label namespace test faultgauge/opt-in=true");
        cluster.apply(include_str!("../../../../deploy/rbac.yaml"));
        cluster.add_context("least", "faultgauge");
        cluster
    }

    /// With the StatefulSet `shelf`, whose data outlives its pods.
    pub fn with_a_shelf() -> Self {
        let cluster = Self::start();
        cluster.add_claim("shared");
        cluster.add_shelf("shelf", ON_A_CLAIM);
        cluster
    }

    fn until_ready(&mut self) {
        let mut line = String::new();
        BufReader::new(self.process.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(line, "ready\n", "{}", self.sandbox.read("cluster.log"));
    }

    pub fn restart_api_server(&mut self) {
        self.process
            .stdin
            .as_mut()
            .unwrap()
            .write_all(b"\n")
            .unwrap();
        self.until_ready();
    }

    pub fn add_image(&self, name: &str, folder: &str, files: Value, env: Value) {
        let mut images = self.sandbox.json("images.json");
        images[name] = json!({"folder": folder, "files": files, "env": env});
        self.sandbox.write("images.json", images.to_string());
    }

    pub fn add_own_image(&self) {
        let files = json!({"/opt/bin/faultgauge": env!("CARGO_BIN_EXE_faultgauge")});
        self.add_image("faultgauge", "/tmp", files, json!({}));
    }

    pub fn add_context(&self, name: &str, account: &str) {
        let token = self.kubectl(&format!("create token {account}"));
        self.kubectl(&format!("config set-credentials {name} --token {token}"));
        self.kubectl(&format!(
            "config set-context {name} --cluster fixture --user {name}"
        ));
    }

    /// Returns the folder that the node keeps it in.
    pub fn add_claim(&self, name: &str) -> PathBuf {
        let spec = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}});
        self.apply(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}));
        let folder = self.sandbox.path(&format!("volumes/{name}"));
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    pub fn add_shelf(&self, name: &str, data: &str) {
        self.apply(
            include_str!("shelf.yaml")
                .replace("NAME", name)
                .replace("DATA", data),
        );
        self.until_rolled_out(name);
    }

    pub fn until_rolled_out(&self, set: &str) {
        self.kubectl(&format!("rollout status --timeout 3m statefulset/{set}"));
    }

    /// It runs in the cluster's network. The current context is the administrator's.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command
            .args([
                "--user",
                "--net",
                "--mount",
                "--preserve-credentials",
                "--wd",
                "--target",
            ])
            .args([&self.process.id().to_string(), program])
            .env("PATH", path())
            .env("KUBECONFIG", self.sandbox.path("administrator.conf"))
            .env("KUBECACHEDIR", self.sandbox.path("kubectl-cache"))
            .stdin(Stdio::null());
        // A proxy would not know the cluster.
        for name in ["HTTPS_PROXY", "https_proxy"] {
            command.env_remove(name);
        }
        command
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        let mut command = self.command("kubectl");
        command
            .args(["--namespace", "test"])
            .args(shlex::split(line).unwrap());
        finish(&mut command).expect(0).stdout
    }

    #[track_caller]
    pub fn apply(&self, objects: impl ToString) {
        self.sandbox.write("objects.yaml", objects.to_string());
        self.kubectl("apply --server-side -f objects.yaml");
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get -o json {what}"))).unwrap()
    }

    /// The names of all objects of these kinds, each with a field of its metadata.
    pub fn list(&self, kinds: &str, field: &str) -> Vec<(String, Value)> {
        let all = self.get(kinds)["items"].take();
        let entry = |it: &Value| {
            (
                it["metadata"]["name"].as_str().unwrap().to_owned(),
                it["metadata"][field].clone(),
            )
        };
        all.as_array().unwrap().iter().map(entry).collect()
    }

    pub fn faultgauge(&self, line: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_faultgauge"));
        command.args(shlex::split(line).unwrap());
        command
    }

    /// Runs a scenario into the folder `out`, and expects this exit code.
    #[track_caller]
    pub fn run(&self, scenario: &str, flags: &str, code: i32) -> Ran {
        let _ = fs::remove_dir_all(self.sandbox.path("out"));
        self.sandbox.write("scenario.toml", scenario);
        finish(&mut self.faultgauge(&format!("run scenario.toml --out out {flags}"))).expect(code)
    }

    /// Starts a run into the folder of this name, and returns once it has said this.
    pub fn run_until(&self, name: &str, scenario: &str, said: &str) -> Child {
        self.sandbox.write(&format!("{name}.toml"), scenario);
        let log = File::create(self.sandbox.path(&format!("{name}.log"))).unwrap();
        let mut command = self.faultgauge(&format!("run {name}.toml --out {name}"));
        let mut run = command
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        wait_until(said, || {
            let (has_ended, log) = (run.try_wait().unwrap().is_some(), self.said_by(name));
            assert!(!has_ended || log.contains(said), "{log}");
            log.contains(said)
        });
        run
    }

    pub fn said_by(&self, run: &str) -> String {
        self.sandbox.read(&format!("{run}.log"))
    }

    /// Waits for a run of [`Self::run_until`], and returns all that it said.
    #[track_caller]
    pub fn finish(&self, name: &str, mut run: Child, code: i32) -> String {
        assert_eq!(
            run.wait().unwrap().code(),
            Some(code),
            "{}",
            self.said_by(name)
        );
        self.said_by(name)
    }

    /// What the pods of `shelf` keep.
    pub fn data_sets(&self) -> Vec<String> {
        let entries = fs::read_dir(self.sandbox.path("volumes/shared")).unwrap();
        entries
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect()
    }

    #[track_caller]
    pub fn until_nothing_of_a_run_is_left(&self) {
        let is_own = |(name, _): &(String, Value)| name.starts_with("faultgauge");
        wait_until("no ConfigMap of a run is left", || {
            !self.list("configmaps", "uid").iter().any(is_own)
        });
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.process.wait().unwrap();
    }
}

fn path() -> String {
    format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap())
}

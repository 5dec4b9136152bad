//! Draws scenarios of three to six overlapping faults from a seed.

use std::fmt::Write;

use fastrand::Rng;

/// A system, and what may be done to it.
pub struct Subject {
    /// The cluster, the data, the loads and the checks. One load is named `writes`.
    pub head: &'static str,
    /// The role of three servers that most faults act on.
    pub role: &'static str,
    /// Further selectors of one server.
    pub selectors: &'static [&'static str],
    /// The faults that a correct build comes through.
    pub faults: &'static [&'static str],
    /// The shortest hold. The longest is four times as long.
    pub hold_millis: u64,
    /// How long the loads go on after the last healing.
    pub tail_seconds: u64,
}

pub const STORE: Subject = Subject {
    head: r#"
[cluster]
system = "store.toml"
names = true

[data]
things = { buckets = 1, replicas = 3 }

[load]
writes = { op = "put", data = "things", rate = "20/s", timeout = "1s" }
mixed = { op = { put = 1, get = 2 }, data = "things", rate = "20/s", keys = 5, timeout = "1s" }

[check]
back = { measure = "recovery", max = "5s" }
linearizable = true
"#,
    role: "server",
    selectors: &[],
    faults: &[
        "kill",
        "pause",
        "swap-ip",
        "move-ip",
        "move-port",
        "rolling-restart",
        "dns",
        "exec",
        "cut",
        "partition",
        "loss",
        "delay",
        "bandwidth",
        "slow-fsync",
        "failing-fsync",
        "full-disk",
        "clock-skew",
        "remove-files",
        "truncate-files",
        "corrupt-files",
        "power-loss",
        "wipe",
    ],
    hold_millis: 700,
    tail_seconds: 8,
};

/// A member is meant to stop when its disk fails or its files are damaged.
pub const ETCD: Subject = Subject {
    head: r#"
[cluster]
system = "etcd"
names = true

[data]
keys = { buckets = 1, replicas = 3 }

[load]
writes = { op = "put", data = "keys", rate = "40/s" }
mixed = { op = { put = 1, cas = 1, get = 2 }, data = "keys", rate = "40/s", keys = 5, timeout = "1s" }

[check]
back = { measure = "recovery", max = "10s" }
linearizable = true
"#,
    role: "member",
    selectors: &["leader:member", "follower:keys/0"],
    faults: &[
        "kill",
        "pause",
        "swap-ip",
        "move-ip",
        "move-port",
        "rolling-restart",
        "exec",
        "cut",
        "partition",
        "loss",
        "delay",
        "bandwidth",
        "slow-fsync",
    ],
    hold_millis: 800,
    tail_seconds: 14,
};

pub const FLUSS: Subject = Subject {
    head: r#"
[cluster]
system = "fluss"

[data]
orders = { buckets = 3, replicas = 3 }

[load]
writes = { op = "put", data = "orders", rate = "40/s", batch_delay = "100ms" }
mixed = { op = { put = 1, lookup = 2 }, data = "orders", rate = "30/s", keys = 6 }

[check]
back = { measure = "recovery", max = "25s" }
"#,
    role: "tablet",
    selectors: &["leader:orders/0", "follower:orders/1", "coordinator-1"],
    faults: &[
        "kill",
        "pause",
        "swap-ip",
        "move-ip",
        "move-port",
        "rolling-restart",
        "cut",
        "partition",
        "loss",
        "delay",
        "bandwidth",
        "clock-skew",
        "slow-apply",
        "lost-reply",
    ],
    hold_millis: 2000,
    tail_seconds: 30,
};

impl Subject {
    /// Each fault begins before the hold of the one before it is over.
    pub fn scenario(&self, seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        let (mut steps, mut names, mut at) = (String::new(), Vec::new(), 1000);
        for number in 1..=random.usize(3..=6) {
            let fault = pick(&mut random, self.faults);
            let hold = random.u64(self.hold_millis..=4 * self.hold_millis);
            let keys = self.keys(fault, hold, &mut random);
            names.push(format!("{fault}-{number}"));
            let name = &names[number - 1];
            writeln!(
                steps,
                r#"{name} = {{ at = "{at}ms", fault = "{fault}", {keys} }}"#
            )
            .unwrap();
            // Steps that begin together, or nearly so, are the likeliest to race.
            at += match random.u8(0..4) {
                0 => random.u64(0..50),
                _ => random.u64(0..hold),
            };
        }
        // No moment means "when all of these have ended", but a chain of skipped steps does.
        let mut last = names[0].clone();
        for name in &names[1..] {
            let keys = format!(r#"at = "{last}.end", until = "{name}.end", idle = "writes""#);
            last = format!("after-{name}");
            writeln!(steps, "{last} = {{ {keys}, skip = true }}").unwrap();
        }
        let (tail, head) = (self.tail_seconds, self.head);
        format!("duration = \"{last}.end + {tail}s\"\n{head}\n[step]\n{steps}")
    }

    fn keys(&self, fault: &str, hold: u64, random: &mut Rng) -> String {
        let role = self.role;
        let own = [format!("{role}-{}", random.u8(1..=3)), format!("1:{role}")];
        let own = own.each_ref().map(String::as_str);
        let of_role = pick(random, &own);
        let one = pick(random, &[&own, self.selectors].concat());
        let several = format!("2:{role}");
        let some = pick(random, &[one, one, &several]);
        let signal = format!(r#"signal = "{}""#, pick(random, &["SIGKILL", "SIGTERM"]));
        let way = format!(r#"direction = "{}""#, pick(random, &["both", "in", "out"]));
        let held = format!(r#"for = "{hold}ms""#);
        // Without a hold, a server restarts at once.
        let down = pick(random, &[&held, &held, r#"for = "0s""#]);
        let (nodes, keys) = match fault {
            "kill" | "wipe" => (some, format!("{signal}, {down}")),
            "move-ip" => (one, format!("{signal}, {down}")),
            "swap-ip" => (&*several, format!("{signal}, {down}")),
            // A client that is given no new port needs one server that keeps its old one.
            "move-port" => (&*format!("{role}-3"), format!("{signal}, {down}")),
            "rolling-restart" => {
                let addresses = pick(random, &["keep", "renew", "reuse"]);
                (role, format!(r#"{signal}, addresses = "{addresses}""#))
            }
            "pause" | "failing-fsync" | "full-disk" => (some, held),
            // A stale answer has nothing to act on unless its server moves meanwhile.
            "dns" => (one, format!(r#"mode = "missing", {held}"#)),
            "exec" => {
                let commands = r#"inject = ["true"], confirm = ["true"], heal = ["true"]"#;
                (one, format!("{commands}, {held}"))
            }
            "cut" => return format!(r#"nodes = "{one}""#),
            "partition" => {
                let mode = pick(random, &["drop", "reset"]);
                (one, format!(r#"mode = "{mode}", {way}, {held}"#))
            }
            "loss" => (one, format!(r#"share = "{}%", {held}"#, random.u8(50..90))),
            "delay" => (
                one,
                format!(r#"delay = "{}ms", {way}, {held}"#, random.u8(5..200)),
            ),
            "bandwidth" => (
                one,
                format!(r#"rate = "{}kB/s", {held}"#, random.u8(20..200)),
            ),
            "slow-fsync" => (
                some,
                format!(r#"delay = "{}ms", {held}"#, random.u16(20..400)),
            ),
            "clock-skew" => {
                let by = pick(random, &["+60s", "-60s"]);
                (one, format!(r#"by = "{by}", for = "{}ms""#, hold + 1000))
            }
            "remove-files" => (one, format!(r#"files = "journal", {signal}, {down}"#)),
            "truncate-files" => (
                one,
                format!(r#"files = "journal", by = "50%", {signal}, {down}"#),
            ),
            "corrupt-files" => (
                one,
                format!(r#"files = "journal", mode = "flip-bits", {signal}, {down}"#),
            ),
            "power-loss" => (some, down.to_owned()),
            "slow-apply" => (
                of_role,
                format!(r#"point = "follower-fetch", delay = "1s", {held}"#),
            ),
            "lost-reply" => (role, r#"point = "put-reply", for = "30s""#.to_owned()),
            other => panic!("the generator does not know the fault {other}"),
        };
        format!(r#"nodes = "{nodes}", {keys}"#)
    }
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

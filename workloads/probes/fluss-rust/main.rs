//! Serves faultgauge's driver protocol with fluss-rs, the official Rust client of Fluss.
//!
//! The main thread only reads and hands on, so it answers pings whatever a client does.

mod calls;
mod cells;
mod client;
mod output;
mod scanner;

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;

use client::Client;
use output::say;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Message {
    Hello {},
    Ping,
    Open(Box<client::Open>),
    Request(calls::Request),
    Subscribe(scanner::Subscription),
    Close { client: u64 },
}

fn main() -> std::io::Result<()> {
    env_logger::init_from_env(env_logger::Env::new().default_filter_or("info"));
    let mut clients = HashMap::<u64, Client>::new();
    for line in std::io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Message::Hello {} => say(json!({"type": "hello", "protocol": 1})),
            Message::Ping => say(json!({"type": "pong"})),
            Message::Open(open) => drop(clients.insert(open.client, Client::open(*open)?)),
            Message::Request(request) => clients[&request.client].submit(request),
            Message::Subscribe(wanted) => clients[&wanted.client].subscribe(wanted),
            Message::Close { client } => {
                clients.remove(&client).into_iter().for_each(Client::close)
            }
        }
    }
    // The harness has gone, and a stuck client must not keep the process alive.
    std::process::exit(0)
}

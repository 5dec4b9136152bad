//! A stand-in for a Fluss server, which says what the test tells it to.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use prost::Message;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::fluss::proto::*;

/// How it treats every request after the handshake.
#[derive(Clone, Copy)]
pub enum Manner {
    Serve,
    Fail(i32),
    /// It describes any table as one with this lake format.
    GiveFormat(&'static str),
    Ignore,
    HangUp,
    /// It answers a byte at a time.
    Trickle,
    /// It sends these bytes, and then zeros without end.
    Babble(&'static [u8]),
}

struct State {
    server_type: i32,
    manner: Manner,
    metadata: MetadataResponse,
    requests: Vec<i16>,
}

pub struct Server {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

/// A cluster with one bucket. A tablet server's id is its place in the list.
pub fn metadata(
    coordinator: &Server,
    tablet_servers: [&Server; 2],
    leader: i32,
    epoch: i32,
) -> MetadataResponse {
    let node = |(id, server): (i32, &Server)| ServerNode {
        id,
        host: server.address.ip().to_string(),
        port: server.address.port().into(),
    };
    let bucket = BucketMetadata {
        id: 0,
        leader: Some(leader),
        replicas: vec![0, 1],
        leader_epoch: Some(epoch),
    };
    MetadataResponse {
        coordinator: Some(node((0, coordinator))),
        tablet_servers: (0..).zip(tablet_servers).map(node).collect(),
        tables: vec![TableMetadata {
            id: 0,
            schema_id: 1,
            buckets: vec![bucket],
        }],
        partitions: Vec::new(),
    }
}

impl Server {
    pub async fn coordinator() -> Self {
        Self::start(1).await
    }

    pub async fn tablet() -> Self {
        Self::start(2).await
    }

    async fn start(server_type: i32) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::new(Mutex::new(State {
                server_type,
                manner: Manner::Serve,
                metadata: MetadataResponse::default(),
                requests: Vec::new(),
            })),
        };
        let state = server.state.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, state.clone()));
            }
        });
        server
    }

    pub fn believe(&self, metadata: MetadataResponse) {
        self.state.lock().unwrap().metadata = metadata;
    }

    pub fn behave(&self, manner: Manner) {
        self.state.lock().unwrap().manner = manner;
    }

    pub fn count(&self, api: Api) -> usize {
        let requests = &self.state.lock().unwrap().requests;
        requests.iter().filter(|key| **key == api as i16).count()
    }
}

async fn serve(mut stream: TcpStream, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    loop {
        let mut request = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut request).await?;
        let key = i16::from_be_bytes([request[0], request[1]]);
        let manner = state.lock().unwrap().manner;
        let (kind, body) = {
            let mut state = state.lock().unwrap();
            state.requests.push(key);
            let (server_type, message) = (Some(state.server_type), None);
            match manner {
                _ if key == Api::Versions as i16 => {
                    (0, ApiVersionsResponse { server_type }.encode_to_vec())
                }
                Manner::Ignore => continue,
                Manner::HangUp => return Ok(()),
                Manner::Fail(code) => (1, ErrorResponse { code, message }.encode_to_vec()),
                Manner::GiveFormat(format) if key == Api::GetTableInfo as i16 => {
                    let table = json!({"properties": {"table.datalake.format": format}});
                    let json = table.to_string().into_bytes();
                    (0, TableInfoResponse { json }.encode_to_vec())
                }
                _ if key == Api::Metadata as i16 => (0, state.metadata.encode_to_vec()),
                _ => {
                    let buckets = vec![WriteResult::default()];
                    (0, WriteResponse { buckets }.encode_to_vec())
                }
            }
        };
        let length = (5 + body.len() as u32).to_be_bytes();
        let frame = [&length[..], &[kind], &request[4..8], &body].concat();
        match manner {
            Manner::Trickle => {
                for byte in frame {
                    stream.write_u8(byte).await?;
                    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
                }
            }
            Manner::Babble(start) => {
                tokio::io::copy(&mut start.chain(tokio::io::repeat(0)), &mut stream).await?;
            }
            _ => stream.write_all(&frame).await?,
        }
    }
}

//! How a scenario names servers: by name, by role, or by their present state.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selector {
    /// One server, or all of a role.
    Named(String),
    /// So many of a role, drawn by the seed.
    Some {
        count: usize,
        role: String,
    },
    Minority(String),
    Leader(String),
    Bucket {
        part: Part,
        data: String,
        bucket: String,
    },
    /// The targets of an earlier step.
    Step(String),
}

/// Which of a bucket's replicas.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Leader,
    Follower,
    Followers,
}

impl Selector {
    pub const FORMS: &str = "NODE, ROLE, 2:ROLE, minority:ROLE, leader:ROLE, leader:DATA/BUCKET, \
                             follower:DATA/BUCKET, followers:DATA/BUCKET or step:NAME";

    pub fn parse(text: &str) -> Option<Self> {
        let Some((head, rest)) = text.split_once(':') else {
            return Some(Self::Named(text.to_owned()));
        };
        let rest = rest.trim();
        let bucket = |part: Part| {
            let (data, bucket) = rest.split_once('/')?;
            Some(Self::Bucket {
                part,
                data: data.to_owned(),
                bucket: bucket.to_owned(),
            })
        };
        match head.trim() {
            "leader" => bucket(Part::Leader).or_else(|| Some(Self::Leader(rest.to_owned()))),
            "follower" => bucket(Part::Follower),
            "followers" => bucket(Part::Followers),
            "minority" => Some(Self::Minority(rest.to_owned())),
            "step" => Some(Self::Step(rest.to_owned())),
            count => Some(Self::Some {
                count: count.parse().ok()?,
                role: rest.to_owned(),
            }),
        }
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(name) => write!(f, "{name}"),
            Self::Some { count, role } => write!(f, "{count}:{role}"),
            Self::Minority(role) => write!(f, "minority:{role}"),
            Self::Leader(role) => write!(f, "leader:{role}"),
            Self::Bucket { part, data, bucket } => {
                write!(f, "{}:{data}/{bucket}", format!("{part:?}").to_lowercase())
            }
            Self::Step(name) => write!(f, "step:{name}"),
        }
    }
}

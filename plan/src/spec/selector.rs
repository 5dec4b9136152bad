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
    /// One of a role that does not lead it.
    Follower(String),
    Followers(String),
    Bucket {
        part: Part,
        data: String,
        bucket: String,
    },
    /// The targets of an earlier step.
    Step(String),
    /// Those of them in which its rule caught a call.
    Caught(String),
    /// The other servers of the same role.
    AllBut(Box<Selector>),
}

/// Which of a bucket's replicas.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Leader,
    Follower,
    Followers,
    /// The one that would be elected if the leader went now.
    NextLeader,
}

impl Selector {
    pub const FORMS: &str = "NODE, ROLE, 2:ROLE, minority:ROLE, leader:ROLE, follower:ROLE, followers:ROLE, \
                             leader:DATA/BUCKET, follower:DATA/BUCKET, followers:DATA/BUCKET, \
                             next-leader:DATA/BUCKET, step:NAME, caught:NAME or all-but:SELECTOR";

    /// The step whose targets it depends on.
    pub fn step(&self) -> Option<&String> {
        match self {
            Self::Step(name) | Self::Caught(name) => Some(name),
            Self::AllBut(left_out) => left_out.step(),
            _ => None,
        }
    }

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
            "follower" => bucket(Part::Follower).or_else(|| Some(Self::Follower(rest.to_owned()))),
            "followers" => {
                bucket(Part::Followers).or_else(|| Some(Self::Followers(rest.to_owned())))
            }
            "next-leader" => bucket(Part::NextLeader),
            "caught" => Some(Self::Caught(rest.to_owned())),
            "all-but" if rest.starts_with("all-but") => None,
            "all-but" => Some(Self::AllBut(Box::new(Self::parse(rest)?))),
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
                let part = match part {
                    Part::Leader => "leader",
                    Part::Follower => "follower",
                    Part::Followers => "followers",
                    Part::NextLeader => "next-leader",
                };
                write!(f, "{part}:{data}/{bucket}")
            }
            Self::Follower(role) => write!(f, "follower:{role}"),
            Self::Followers(role) => write!(f, "followers:{role}"),
            Self::Caught(name) => write!(f, "caught:{name}"),
            Self::AllBut(left_out) => write!(f, "all-but:{left_out}"),
            Self::Step(name) => write!(f, "step:{name}"),
        }
    }
}

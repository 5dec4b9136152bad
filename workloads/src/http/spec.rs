//! How a system file describes an HTTP interface. `docs/drivers.md` is the reference.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::OpKind;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpSpec {
    /// Statuses which prove that nothing was applied.
    #[serde(default)]
    pub(super) refused: Vec<u16>,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    /// Creates a data set. Without it, data needs no creating.
    pub(super) create: Option<CallSpec>,
    /// Removes a data set. Only an attached run does, and it needs this.
    pub(super) remove: Option<CallSpec>,
    pub(super) placements: Option<PlacementsSpec>,
    /// Gives the system the operation `watch`.
    pub(super) watch: Option<WatchSpec>,
    pub(super) op: BTreeMap<String, CallSpec>,
}

/// A request, and what its responses mean.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CallSpec {
    /// Each op has one, and `create` and `remove` have none.
    pub kind: Option<OpKind>,
    pub method: String,
    pub path: String,
    pub body: Option<String>,
    /// Success. By default, any 2xx status.
    pub ok: Option<Pattern>,
    /// A JSON pointer to a read's value. By default the value is the whole body.
    pub value: Option<String>,
    /// How that value is encoded.
    pub encoding: Option<Encoding>,
    /// A read's key has no value, or there is nothing for a drop or a delete to remove.
    pub missing: Option<Pattern>,
    /// A create found its name taken.
    pub exists: Option<Pattern>,
    /// A compare-and-set found another value.
    pub mismatch: Option<Pattern>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Encoding {
    Base64,
}

impl Encoding {
    pub fn decode(encoding: Option<Self>, text: Vec<u8>) -> Option<Vec<u8>> {
        match encoding {
            None => Some(text),
            Some(Self::Base64) => BASE64_STANDARD.decode(text).ok(),
        }
    }
}

/// A kind of response: its status, and some text that its body has or lacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Pattern {
    pub status: u16,
    #[serde(default)]
    pub has: String,
    pub lacks: Option<String>,
}

/// A GET that answers with a JSON array, in which each item is one replica of one bucket.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PlacementsSpec {
    pub path: String,
    /// JSON pointers into an item.
    pub bucket: String,
    pub server: String,
    /// The values, by JSON pointer, that mark an item as the leader.
    pub leader: BTreeMap<String, String>,
    /// The values, by JSON pointer, without which an item does not count.
    #[serde(default)]
    pub only: BTreeMap<String, String>,
}

/// A request whose response goes on with a line of JSON whenever keys of the data change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WatchSpec {
    pub method: String,
    pub path: String,
    pub body: Option<String>,
    /// A JSON pointer into a line, to its list of changes.
    pub changes: String,
    /// JSON pointers into a change. The key is the number that its text ends with.
    pub offset: String,
    pub key: String,
    pub value: String,
    /// How key and value are encoded.
    pub encoding: Option<Encoding>,
    /// The values, by JSON pointer, that mark a change as a delete.
    #[serde(default)]
    pub deleted: BTreeMap<String, String>,
    /// Reads the offset of the data's latest change, as its `value`.
    pub latest: CallSpec,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{place}` of the HTTP driver: {problem}")]
pub struct SpecError {
    /// The dotted path within the spec, such as `op.put`.
    pub place: String,
    problem: Problem,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Problem {
    #[error("`{{{0}}}` is not a placeholder; there are {1}")]
    UnknownPlaceholder(String, String),
    #[error("`{{{0}}}` has no value here")]
    MisplacedPlaceholder(&'static str),
    #[error("`{{base64:` needs a closing brace, and may hold only text and plain placeholders")]
    Base64,
    #[error("its path or body has to use `{{{0}}}`")]
    UnusedPlaceholder(&'static str),
    #[error("it needs `{0}`")]
    MissingField(&'static str),
    #[error("`{0}` has no meaning here")]
    MisplacedField(&'static str),
    #[error("no call can have this `kind`")]
    Kind,
    #[error("`{0}` is not a method: write one in capitals, such as \"PUT\"")]
    Method(String),
    #[error("`{0}` is not a path: it starts with a slash, and has no space or `#`")]
    Path(String),
    #[error("`{0}` is not a JSON pointer: it starts with a slash")]
    Pointer(String),
    #[error("`{0}` is not a valid header")]
    Header(String),
    #[error("status {0} cannot mean a refusal")]
    Refusal(u16),
    #[error("it drops what `{0}` creates, but that is not an op of kind \"create\"")]
    NothingToDrop(String),
}

impl Problem {
    pub fn at(self, place: &str) -> SpecError {
        SpecError {
            place: place.to_owned(),
            problem: self,
        }
    }
}

pub(super) fn check_pointer(pointer: &str) -> Result<(), Problem> {
    if pointer.starts_with('/') {
        Ok(())
    } else {
        Err(Problem::Pointer(pointer.to_owned()))
    }
}

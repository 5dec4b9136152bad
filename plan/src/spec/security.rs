//! How a scenario says where its secrets are. It never holds one.

use faultgauge_record::Longhand;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// In place of both, for HTTP's `Authorization: Bearer`.
    pub token: Option<Secret>,
}

impl Longhand for Auth {
    const EXPECTED: &str =
        "true, or a table such as { user = \"app\", password = { env = \"PASSWORD\" } }";
    const SHORT_IS_A_FLAG: bool = true;
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a secret is never written here: give { env = \"NAME\" } or { file = \"PATH\" }"
)]
pub enum Secret {
    Variable { env: String },
    File { file: String },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The file of the authority to trust.
    pub ca: Option<String>,
    /// The files of the client's own certificate and key.
    pub cert: Option<String>,
    pub key: Option<String>,
    /// What the servers' certificates have to be for, in place of their hosts.
    pub name: Option<String>,
}

impl Longhand for Tls {
    const EXPECTED: &str = "true, or a table such as { ca = \"ca.pem\" }";
    const SHORT_IS_A_FLAG: bool = true;
}

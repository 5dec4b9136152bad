//! The part of a system file that says how load is sent: its own driver, and its client libraries.

use std::sync::Arc;

use faultgauge_workloads::external::{self, ProbeDriver, ProbeSpec};
use faultgauge_workloads::fluss::Fluss;
use faultgauge_workloads::http::{Http, HttpSpec, SpecError};
use faultgauge_workloads::{Capabilities, Security, SystemDriver};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Artifact;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Driver {
    Fluss,
    Http(Box<HttpSpec>),
    Probe(ProbeSpec),
}

impl Driver {
    pub(crate) fn check(&self) -> Result<(), SpecError> {
        match self {
            Self::Http(spec) => Http::new(HttpSpec::clone(spec)).map(drop),
            Self::Fluss | Self::Probe(_) => Ok(()),
        }
    }

    pub fn capabilities(&self) -> Arc<dyn Capabilities> {
        match self {
            Self::Fluss => Arc::new(Fluss::default()),
            Self::Http(spec) => Arc::new(checked_http(spec)),
            Self::Probe(spec) => Arc::new(spec.clone()),
        }
    }

    /// `probe` is the process of a driver that is one.
    pub fn start(&self, probe: Option<Arc<external::Probe>>, security: &Security) -> SystemDriver {
        let capabilities = self.capabilities();
        match self {
            Self::Fluss => SystemDriver::new(
                Fluss {
                    login: security.credentials.clone(),
                },
                capabilities,
            ),
            Self::Http(spec) => {
                SystemDriver::new(checked_http(spec).secured(security.clone()), capabilities)
            }
            Self::Probe(spec) => {
                let probe = probe.expect("a run starts its driver's probe");
                let chores = Arc::new(ProbeDriver {
                    spec: spec.clone(),
                    probe: probe.clone(),
                });
                SystemDriver {
                    load: probe,
                    capabilities,
                    set_up: chores.clone(),
                    lookup: chores,
                }
            }
        }
    }

    pub fn probe(&self) -> Option<&ProbeSpec> {
        match self {
            Self::Probe(spec) => Some(spec),
            Self::Fluss | Self::Http(_) => None,
        }
    }
}

fn checked_http(spec: &HttpSpec) -> Http {
    Http::new(spec.clone()).expect("the system was checked")
}

/// What `--client java:...` builds and runs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JavaClient {
    pub probe: Probe,
    pub artifact: Artifact,
    /// Further artifacts on its class path.
    #[serde(default)]
    pub with: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Probe {
    Fluss,
    Kafka,
}

/// What `--client python:...` or `--client rust:...` installs and runs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub probe: Probe,
    /// Its name on PyPI or on crates.io.
    pub package: String,
    /// The operations that it has no call for.
    #[serde(default)]
    pub lacks: Vec<String>,
}

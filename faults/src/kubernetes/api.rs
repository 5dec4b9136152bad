//! The connection to the API server. Its client waits and asks again after a 429, as it is told to.

use std::error::Error;
use std::time::Duration;

use faultgauge_record::{Span, clipped};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{ApiResource, DynamicObject};
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use tokio::time::timeout;

use super::{Result, Target};
use crate::{FaultError, LabError};

const ANSWERS_WITHIN: Duration = Duration::from_secs(30);
const MOST_CONFLICTS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum KubernetesError {
    #[error("cannot use the context `{context}`: {why}")]
    Context { context: String, why: String },
    #[error("cannot {what}: {why}")]
    Request {
        what: String,
        /// The HTTP status, if the API server answered.
        code: Option<u16>,
        why: String,
    },
    /// Faultgauge will not do it.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Overdue(String),
    #[error("another run has taken over the namespace, and restores what this one changed")]
    TakenOver,
}

impl KubernetesError {
    pub(super) fn code(&self) -> Option<u16> {
        match self {
            Self::Request { code, .. } => *code,
            _ => None,
        }
    }
}

impl From<KubernetesError> for FaultError {
    fn from(error: KubernetesError) -> Self {
        LabError::from(error).into()
    }
}

#[derive(Clone)]
pub(super) struct Api {
    pub client: Client,
    /// It does not ask again, for a request whose 429 is an answer.
    pub asks_once: Client,
    pub namespace: String,
}

impl Api {
    pub async fn connect(target: &Target) -> Result<Self> {
        let unusable = |error: &dyn Error| KubernetesError::Context {
            context: target.context.clone(),
            why: error.to_string(),
        };
        let config = if target.context == Target::IN_CLUSTER {
            Config::incluster().map_err(|error| unusable(&error))?
        } else {
            let options = KubeConfigOptions {
                context: Some(target.context.clone()),
                ..KubeConfigOptions::default()
            };
            (Config::from_kubeconfig(&options).await).map_err(|error| unusable(&error))?
        };
        let client = |default_retry: bool| {
            let mut config = config.clone();
            config.default_retry = default_retry;
            Client::try_from(config).map_err(|error| unusable(&error))
        };
        Ok(Self {
            client: client(true)?,
            asks_once: client(false)?,
            namespace: target.namespace.clone(),
        })
    }

    pub fn pods(&self) -> kube::Api<Pod> {
        kube::Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub fn config_maps(&self) -> kube::Api<ConfigMap> {
        kube::Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Untyped, so that an update keeps the fields of a newer Kubernetes.
    pub fn sets(&self) -> kube::Api<DynamicObject> {
        self.untyped(&ApiResource::erase::<StatefulSet>(&()))
    }

    pub fn untyped(&self, resource: &ApiResource) -> kube::Api<DynamicObject> {
        kube::Api::namespaced_with(self.client.clone(), &self.namespace, resource)
    }
}

/// Makes one request. `what` reads on from "cannot".
pub(super) async fn ask<T>(
    what: impl ToString,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T> {
    let what = what.to_string();
    let (code, why) = match timeout(ANSWERS_WITHIN, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) => {
            let causes = status.details.iter().flat_map(|details| &details.causes);
            let causes = causes.filter(|cause| !status.message.contains(&cause.message));
            let causes = String::from_iter(causes.map(|cause| format!(" {}", cause.message)));
            (Some(status.code), format!("{}{causes}", status.message))
        }
        Ok(Err(error)) => {
            let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
            (None, causes.last().unwrap_or(&error).to_string())
        }
        Err(_) => (None, format!("no answer within {}", Span(ANSWERS_WITHIN))),
    };
    let why = clipped(&why, 500);
    Err(KubernetesError::Request { what, code, why })
}

/// Repeats a read with its update for as long as somebody else writes in between.
pub(super) async fn despite_conflicts<T, F: Future<Output = Result<T>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    for _ in 1..MOST_CONFLICTS {
        match attempt().await {
            Err(error) if error.code() == Some(409) => {}
            ended => return ended,
        }
    }
    attempt().await
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn only_a_conflict_is_tried_again_and_not_for_ever() {
        for (code, refusals, expected) in [
            (409, 3, (true, 4)),
            (403, 3, (false, 1)),
            (409, 99, (false, 20)),
        ] {
            let tries = Cell::new(0);
            let attempt = || async {
                tries.set(tries.get() + 1);
                let (what, why, code) = (String::new(), String::new(), Some(code));
                let refusal = KubernetesError::Request { what, code, why };
                (tries.get() > refusals).then_some(()).ok_or(refusal)
            };
            let ended = despite_conflicts(attempt).now_or_never().unwrap();
            assert_eq!((ended.is_ok(), tries.get()), expected);
        }
    }
}

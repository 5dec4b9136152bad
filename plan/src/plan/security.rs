//! Where a run's credentials and certificates come from. A plan holds their places, never their content.

use std::path::PathBuf;

use faultgauge_record::Shorthand;
use faultgauge_workloads::{Credentials, Security, Tls, TlsFiles};
use serde::{Deserialize, Serialize};

use super::cluster::existing_path;
use crate::input::{Document, Key, Problem, check_name};
use crate::spec::scenario::Cluster;
use crate::spec::security::{self, Auth};
use crate::spec::system::{Driver, System};

const MADE_UP_USER: &str = "faultgauge";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SecurityPlan {
    login: Option<Login>,
    tls: Option<TlsFiles>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Login {
    MadeUp,
    Password { user: String, password: Secret },
    Token(Secret),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Secret {
    Env(String),
    File(PathBuf),
}

impl Secret {
    fn read(&self, field: &str) -> Result<String, Problem> {
        let key = Key::new(["cluster", "auth", field]);
        let (text, place) = match self {
            Self::Env(name) => (
                std::env::var(name).ok(),
                format!("the environment variable {name}"),
            ),
            Self::File(path) => (
                std::fs::read_to_string(path).ok(),
                path.display().to_string(),
            ),
        };
        let text = text.unwrap_or_default();
        match text
            .trim_start_matches('\u{feff}')
            .trim_end_matches(['\r', '\n'])
        {
            "" => Err(key.problem(format_args!(
                "{place} has no text that can be read: put the {field} there"
            ))),
            secret if secret.contains(char::is_control) => Err(key.problem(format_args!(
                "{place} has to hold the {field} alone, on one line"
            ))),
            secret => Ok(secret.to_owned()),
        }
    }
}

impl SecurityPlan {
    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    /// Reads the secrets. `made_up` is the password of a lab that was given none.
    pub fn open(&self, made_up: &str) -> Result<Security, Problem> {
        let with = |user: &str, password: String| Credentials::Password {
            user: user.to_owned(),
            password,
        };
        let credentials = self.login.as_ref().map(|login| match login {
            Login::MadeUp => Ok(with(MADE_UP_USER, made_up.to_owned())),
            Login::Password { user, password } => {
                password.read("password").map(|it| with(user, it))
            }
            Login::Token(token) => token
                .read("token")
                .map(|token| Credentials::Token { token }),
        });
        let tls = self.tls.clone().map(Tls::new).transpose();
        Ok(Security {
            credentials: credentials.transpose()?,
            tls: tls.map_err(|why| Key::new(["cluster", "tls", why.field]).problem(why))?,
        })
    }
}

pub(super) fn plan(
    document: &Document,
    cluster: &Cluster,
    system: &System,
) -> Result<SecurityPlan, Problem> {
    let [auth_key, tls_key] = ["auth", "tls"].map(|it| Key::new(["cluster", it]));
    let sets_up_servers = system.auth.is_some() && cluster.attach.is_none();
    let login = match &cluster.auth {
        None | Some(Shorthand::Short(false)) => None,
        Some(Shorthand::Short(true)) if sets_up_servers => Some(Login::MadeUp),
        Some(Shorthand::Short(true)) => {
            return Err(auth_key.problem("these servers cannot be given a made-up password: give their `user` and `password`"));
        }
        Some(Shorthand::Table(auth)) => Some(login(document, &auth_key, auth)?),
    };
    let tls = match &cluster.tls {
        None | Some(Shorthand::Short(false)) => None,
        Some(Shorthand::Short(true)) => Some(TlsFiles::default()),
        Some(Shorthand::Table(tls)) => Some(files(document, &tls_key, tls)?),
    };
    let is_fluss = matches!(system.driver, Driver::Fluss);
    let takes_neither = system.driver.probe().is_some_and(|it| it.command.is_none());
    match &login {
        Some(_) if takes_neither => {
            return Err(auth_key.problem("this system's driver cannot log in: leave this out"));
        }
        Some(Login::Token(_)) if is_fluss || sets_up_servers => {
            return Err(auth_key
                .join("token")
                .problem("these servers take a `user` and a `password`"));
        }
        // It goes into the servers' files as it is.
        Some(Login::Password { user, .. }) if sets_up_servers => {
            check_name(&auth_key.join("user"), user)?
        }
        _ => {}
    }
    if tls.is_some() && (is_fluss || takes_neither) {
        return Err(tls_key.problem("this system's driver has no TLS: leave this out"));
    }
    let plan = SecurityPlan { login, tls };
    plan.open("").map(|_| plan)
}

fn login(document: &Document, key: &Key, auth: &Auth) -> Result<Login, Problem> {
    let secret = |field, secret: &security::Secret| match secret {
        security::Secret::Variable { env } => Ok(Secret::Env(env.clone())),
        security::Secret::File { file } => {
            existing_path(document, &key.join(field).join("file"), file).map(Secret::File)
        }
    };
    match (&auth.user, &auth.password, &auth.token) {
        (Some(user), ..)
            if user.is_empty() || user.contains(|c: char| c.is_control() || c == ':') =>
        {
            Err(key.join("user").problem("give a name with no colon in it"))
        }
        (Some(user), Some(password), None) => Ok(Login::Password {
            user: user.clone(),
            password: secret("password", password)?,
        }),
        (None, None, Some(token)) => secret("token", token).map(Login::Token),
        _ => Err(key.problem("give a `user` and a `password`, or a `token` alone")),
    }
}

fn files(document: &Document, key: &Key, tls: &security::Tls) -> Result<TlsFiles, Problem> {
    let path = |field, text: &Option<String>| {
        text.as_ref()
            .map(|it| existing_path(document, &key.join(field), it))
            .transpose()
    };
    Ok(TlsFiles {
        ca: path("ca", &tls.ca)?,
        cert: path("cert", &tls.cert)?,
        key: path("key", &tls.key)?,
        name: tls.name.clone(),
    })
}

//! What a client needs in order to be let in: credentials, and TLS.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

#[derive(Clone, Default)]
pub struct Security {
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
}

/// It has no `Debug`, so that no message can quote it. Serialized, it is what a probe is told.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Credentials {
    Password { user: String, password: String },
    Token { token: String },
}

impl Credentials {
    /// The value of HTTP's `Authorization`.
    pub(crate) fn header(&self) -> String {
        match self {
            Self::Password { user, password } => format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            ),
            Self::Token { token } => format!("Bearer {token}"),
        }
    }

    /// The secret, in each form in which a server or a probe may repeat it.
    pub fn spellings(&self) -> [String; 3] {
        let (Self::Password {
            password: secret, ..
        }
        | Self::Token { token: secret }) = self;
        let (header, json) = (
            self.header(),
            serde_json::Value::from(secret.as_str()).to_string(),
        );
        let sent = header.split_once(' ').map_or("", |(_, sent)| sent);
        [sent, &json[1..json.len() - 1], secret].map(str::to_owned)
    }
}

/// Files are in PEM. Serialized, it is what a probe is told.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TlsFiles {
    /// Without one, the machine's own authorities are trusted.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// What the servers' certificates have to be for, in place of their hosts.
    pub name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct TlsError {
    /// The key of [`TlsFiles`] that is wrong.
    pub field: &'static str,
    why: String,
}

fn wrong<E: ToString>(field: &'static str) -> impl Fn(E) -> TlsError {
    move |why| TlsError {
        field,
        why: why.to_string(),
    }
}

#[derive(Clone)]
pub struct Tls {
    pub(crate) files: TlsFiles,
    connector: TlsConnector,
    name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn new(files: TlsFiles) -> Result<Self, TlsError> {
        let mut roots = RootCertStore::empty();
        let trusted = match &files.ca {
            Some(file) => certificates("ca", file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        if roots.add_parsable_certificates(trusted).0 == 0 {
            return Err(wrong("ca")(
                "there is no authority to trust: give its certificate as `ca`",
            ));
        }
        #[allow(
            deprecated,
            reason = "it takes ring, since the successor, aws-lc, is a far longer build"
        )]
        let config = ClientConfig::builder().with_root_certificates(roots);
        let config = match (&files.cert, &files.key) {
            (None, None) => config.with_no_client_auth(),
            (Some(cert), Some(key)) => {
                // The parser's own message may quote a line of the key.
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|_| "give a private key in PEM, with no passphrase");
                let config = config
                    .with_client_auth_cert(certificates("cert", cert)?, key.map_err(wrong("key"))?);
                config.map_err(wrong("key"))?
            }
            (Some(_), None) => return Err(wrong("cert")("give its `key` too")),
            (None, Some(_)) => return Err(wrong("key")("give its `cert` too")),
        };
        let name = files.name.clone().map(ServerName::try_from).transpose();
        Ok(Self {
            name: name.map_err(wrong("name"))?,
            connector: Arc::new(config).into(),
            files,
        })
    }

    pub(crate) async fn connect(
        &self,
        endpoint: &str,
        stream: TcpStream,
    ) -> std::io::Result<TlsStream<TcpStream>> {
        let host = endpoint.rsplit_once(':').map_or(endpoint, |(host, _)| host);
        let name = self
            .name
            .clone()
            .map_or_else(|| ServerName::try_from(host.to_owned()), Ok);
        self.connector
            .connect(name.map_err(std::io::Error::other)?, stream)
            .await
    }
}

fn certificates(
    field: &'static str,
    file: &Path,
) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let advice = "give a certificate in PEM, which begins with -----BEGIN CERTIFICATE-----";
    all.ok()
        .filter(|it| !it.is_empty())
        .ok_or_else(|| wrong(field)(advice))
}

//! Reads the standard `OTEL_*` variables. No complaint repeats a value, since any may be secret.
//!
//! The exporter library reads them only for the traces that it sends, and metrics need them too.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Uri};
use percent_encoding::percent_decode_str;

const HTTP_ENDPOINT: &str = "http://localhost:4318";
const GRPC_ENDPOINT: &str = "http://localhost:4317";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);

pub struct Settings {
    pub traces: Option<Destination>,
    pub metrics: Option<Destination>,
    pub interval: Duration,
    pub resource: BTreeMap<String, String>,
}

pub struct Destination {
    /// It has a host, and its scheme is http or https.
    pub url: Uri,
    pub is_grpc: bool,
    pub headers: HeaderMap,
    pub timeout: Duration,
    /// Trusted in place of the system's certificates.
    pub certificate: Option<PathBuf>,
}

impl Settings {
    /// `None` when nothing is to be exported. The list says what could not be honoured.
    pub fn read(variable: &dyn Fn(&str) -> Option<String>) -> (Option<Self>, Vec<String>) {
        let mut reader = Reader {
            variable,
            complaints: Vec::new(),
        };
        (reader.settings(), reader.complaints)
    }
}

struct Reader<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    complaints: Vec<String>,
}

struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn lists(&self, word: &str) -> bool {
        let mut words = self.value.split(',');
        words.any(|each| each.trim().eq_ignore_ascii_case(word))
    }
}

impl Reader<'_> {
    fn settings(&mut self) -> Option<Settings> {
        if self.get("OTEL_SDK_DISABLED").is_some_and(|v| v.is("true")) {
            return None;
        }
        let (traces, metrics) = (self.destination("TRACES"), self.destination("METRICS"));
        if traces.is_none() && metrics.is_none() {
            return None;
        }
        let temporality = self.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE");
        if let Some(asked) = temporality.filter(|v| metrics.is_some() && !v.is("cumulative")) {
            self.complain(&asked, "is ignored: metrics are cumulative");
        }
        Some(Settings {
            traces,
            metrics,
            interval: self
                .millis(self.get("OTEL_METRIC_EXPORT_INTERVAL"))
                .unwrap_or(DEFAULT_INTERVAL),
            resource: self.resource(),
        })
    }

    fn destination(&mut self, signal: &str) -> Option<Destination> {
        let endpoint = self.option(signal, "ENDPOINT");
        match self.get(&format!("OTEL_{signal}_EXPORTER")) {
            Some(exporter) if exporter.lists("otlp") => {}
            Some(exporter) if exporter.is("none") => return None,
            Some(exporter) => return self.refuse(&exporter, "must be otlp or none"),
            None if endpoint.is_none() => return None,
            None => {}
        }
        let protocol = self.option(signal, "PROTOCOL");
        let is_grpc = protocol.as_ref().is_some_and(|v| v.is("grpc"));
        if let Some(protocol) = protocol.filter(|v| !is_grpc && !v.is("http/protobuf")) {
            return self.refuse(&protocol, "must be http/protobuf or grpc");
        }
        if let Some(certificate) = self.option(signal, "CLIENT_CERTIFICATE") {
            self.complain(&certificate, "is ignored: mutual TLS is not supported");
        }
        Some(Destination {
            url: self.url(signal, endpoint, is_grpc)?,
            is_grpc,
            headers: self.headers(signal)?,
            timeout: self
                .millis(self.option(signal, "TIMEOUT"))
                .unwrap_or(DEFAULT_TIMEOUT),
            certificate: self.option(signal, "CERTIFICATE").map(|v| v.value.into()),
        })
    }

    /// A signal's own endpoint is used as it is. Over HTTP, the general one gets the signal's path.
    fn url(&mut self, signal: &str, endpoint: Option<Variable>, is_grpc: bool) -> Option<Uri> {
        let (usual, path) = match is_grpc {
            true => (GRPC_ENDPOINT, String::new()),
            false => (HTTP_ENDPOINT, format!("/v1/{}", signal.to_lowercase())),
        };
        let Some(endpoint) = endpoint else {
            return format!("{usual}{path}").parse().ok();
        };
        let value = endpoint.value.as_str();
        let text = if endpoint.name.contains(signal) {
            value.to_owned()
        } else {
            let (base, query) = value.split_at(value.find('?').unwrap_or(value.len()));
            format!("{}{path}{query}", base.trim_end_matches('/'))
        };
        // A password with a slash in it would otherwise be read as a host, a port and a path.
        let url = text.parse().ok().filter(|_| !text.contains('@'));
        url.filter(is_usable).or_else(|| {
            self.refuse(
                &endpoint,
                "must be an http or https URL without a user name",
            )
        })
    }

    fn headers(&mut self, signal: &str) -> Option<HeaderMap> {
        let Some(variable) = self.option(signal, "HEADERS") else {
            return Some(HeaderMap::new());
        };
        let header = |(name, value): (String, String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        pairs(&variable.value)
            .and_then(|pairs| pairs.into_iter().map(header).collect())
            .or_else(|| self.refuse(&variable, "must be a list of NAME=VALUE"))
    }

    fn resource(&mut self) -> BTreeMap<String, String> {
        const SERVICE_NAME: &str = "service.name";
        let mut resource = BTreeMap::from([(SERVICE_NAME.to_owned(), "faultgauge".to_owned())]);
        if let Some(attributes) = self.get("OTEL_RESOURCE_ATTRIBUTES") {
            match pairs(&attributes.value) {
                Some(pairs) => resource.extend(pairs),
                None => self.complain(&attributes, "is ignored: it is not a list of KEY=VALUE"),
            }
        }
        let name = self.get("OTEL_SERVICE_NAME");
        resource.extend(name.map(|name| (SERVICE_NAME.to_owned(), name.value)));
        resource
    }

    fn millis(&mut self, variable: Option<Variable>) -> Option<Duration> {
        let variable = variable?;
        let millis = variable.value.parse::<u32>().ok().filter(|&n| n > 0);
        if millis.is_none() {
            let complaint = "is ignored: it is not a positive number of milliseconds";
            self.complain(&variable, complaint);
        }
        millis.map(|millis| Duration::from_millis(millis.into()))
    }

    /// The signal's own form of an exporter's option, or else the general one.
    fn option(&self, signal: &str, option: &str) -> Option<Variable> {
        self.get(&format!("OTEL_EXPORTER_OTLP_{signal}_{option}"))
            .or_else(|| self.get(&format!("OTEL_EXPORTER_OTLP_{option}")))
    }

    /// An empty variable counts as unset.
    fn get(&self, name: &str) -> Option<Variable> {
        let value = (self.variable)(name)?.trim().to_owned();
        let name = name.to_owned();
        (!value.is_empty()).then_some(Variable { name, value })
    }

    fn refuse<T>(&mut self, variable: &Variable, rule: &str) -> Option<T> {
        self.complain(
            variable,
            &format!("{rule}, so what it governs is not exported"),
        );
        None
    }

    fn complain(&mut self, variable: &Variable, complaint: &str) {
        let complaint = format!("{} {complaint}", variable.name);
        if !self.complaints.contains(&complaint) {
            self.complaints.push(complaint);
        }
    }
}

fn is_usable(url: &Uri) -> bool {
    // A port that is no number makes the authority more than host and port.
    let host = url.host().unwrap_or("");
    let rest = url.authority().and_then(|a| a.as_str().strip_prefix(host));
    let plain = |rest: &str| rest.is_empty() || url.port().is_some();
    matches!(url.scheme_str(), Some("http" | "https"))
        && !host.is_empty()
        && rest.is_some_and(plain)
}

/// Reads `a=1,b=two%20words`.
fn pairs(list: &str) -> Option<Vec<(String, String)>> {
    let decode = |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into());
    let items = list.split(',').filter(|item| !item.trim().is_empty());
    let pairs = items.map(|item| {
        let (key, value) = item.split_once('=').filter(|(k, _)| !k.trim().is_empty())?;
        Some((decode(key)?, decode(value)?))
    });
    pairs.collect()
}

#[cfg(test)]
mod tests;

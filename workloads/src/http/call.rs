//! One checked [`CallSpec`]: it makes requests, and says what their responses mean.

use std::sync::Arc;

use http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use http::uri::PathAndQuery;
use http::{HeaderMap, Method};

use super::connection::Response;
use super::message::HttpRequest;
use super::spec::{CallSpec, Encoding, HttpSpec, Pattern, Problem, SpecError, check_pointer};
use super::template::{Placeholder, Template, Values, for_json_string, for_url};
use crate::{Answer, Failure, OpKind};

const QUOTED_BYTES: usize = 500;
const UNAUTHORIZED: u16 = 401;

/// What all the calls of a system share.
pub(super) struct Conventions {
    headers: HeaderMap,
    refused: Vec<u16>,
}

impl Conventions {
    pub fn new(spec: &HttpSpec) -> Result<Self, SpecError> {
        if let Some(&status) = spec.refused.iter().find(|s| !(300..600).contains(*s)) {
            return Err(Problem::Refusal(status).at("refused"));
        }
        let header = |(name, value): (&String, &String)| {
            (HeaderName::try_from(name).ok())
                .zip(HeaderValue::try_from(value).ok())
                .ok_or_else(|| Problem::Header(name.clone()).at("headers"))
        };
        Ok(Self {
            headers: spec.headers.iter().map(header).collect::<Result<_, _>>()?,
            refused: spec.refused.clone(),
        })
    }
}

pub(super) struct Call {
    spec: CallSpec,
    refused: Vec<u16>,
    headers: Arc<HeaderMap>,
    method: Method,
    path: Template,
    body: Option<Template>,
}

impl Call {
    pub fn new(spec: CallSpec, conventions: &Conventions) -> Result<Self, Problem> {
        let method = (spec.method.parse().ok())
            .filter(|_| spec.method.bytes().all(|b| b.is_ascii_uppercase()))
            .ok_or_else(|| Problem::Method(spec.method.clone()))?;
        let path = Template::parse(&spec.path)?;
        // What follows a `#` would never be sent.
        if !spec.path.starts_with('/')
            || spec.path.contains('#')
            || PathAndQuery::try_from(path.skeleton()).is_err()
        {
            return Err(Problem::Path(spec.path));
        }
        let mut headers = conventions.headers.clone();
        if spec.body.is_some() {
            let json = HeaderValue::from_static("application/json");
            headers.entry(CONTENT_TYPE).or_insert(json);
        }
        let call = Self {
            body: spec.body.as_deref().map(Template::parse).transpose()?,
            refused: conventions.refused.clone(),
            headers: Arc::new(headers),
            spec,
            method,
            path,
        };
        call.check_placeholders()?;
        call.check_fields()?;
        Ok(call)
    }

    /// A write that left out its key or value would succeed, and measure nothing.
    fn check_placeholders(&self) -> Result<(), Problem> {
        let given: &[Placeholder] = match self.spec.kind {
            Some(OpKind::Write) => &[Placeholder::Key, Placeholder::Value],
            Some(OpKind::Cas) => &[Placeholder::Key, Placeholder::Value, Placeholder::Expected],
            Some(OpKind::Read | OpKind::Delete) => &[Placeholder::Key],
            Some(OpKind::Changes) => &[Placeholder::Offset],
            Some(OpKind::Count) if self.spec.value.is_none() => {
                return Err(Problem::MissingField("value"));
            }
            Some(OpKind::BucketQuery) => &[Placeholder::Bucket],
            Some(OpKind::Create | OpKind::Drop(_)) => &[Placeholder::Name],
            Some(OpKind::Query | OpKind::Count | OpKind::Update) | None => &[],
        };
        for placeholder in Placeholder::OF_REQUEST {
            match (given.contains(&placeholder), self.uses(placeholder)) {
                (true, false) => return Err(Problem::UnusedPlaceholder(placeholder.word())),
                (false, true) => return Err(Problem::MisplacedPlaceholder(placeholder.word())),
                _ => {}
            }
        }
        if self.path.uses(Placeholder::Config) {
            return Err(Problem::MisplacedPlaceholder(Placeholder::Config.word()));
        }
        Ok(())
    }

    /// Without its pattern, a lost write or a repeated create would pass for a plain error.
    fn check_fields(&self) -> Result<(), Problem> {
        let spec = &self.spec;
        let reads = spec.kind == Some(OpKind::Read);
        let counts = spec.kind == Some(OpKind::Count);
        let drops = matches!(spec.kind, Some(OpKind::Drop(_) | OpKind::Delete));
        let creates = spec.kind == Some(OpKind::Create);
        let compares = spec.kind == Some(OpKind::Cas);
        let is_chore = spec.kind.is_none();
        for (field, present, needed, allowed) in [
            ("mismatch", spec.mismatch.is_some(), compares, compares),
            ("value", spec.value.is_some(), false, reads || counts),
            ("encoding", spec.encoding.is_some(), false, reads),
            (
                "missing",
                spec.missing.is_some(),
                reads,
                reads || counts || drops || is_chore,
            ),
            (
                "exists",
                spec.exists.is_some(),
                creates,
                creates || is_chore,
            ),
        ] {
            if needed && !present {
                return Err(Problem::MissingField(field));
            }
            if present && !allowed {
                return Err(Problem::MisplacedField(field));
            }
        }
        spec.value.as_deref().map_or(Ok(()), check_pointer)
    }

    pub fn uses(&self, placeholder: Placeholder) -> bool {
        self.path.uses(placeholder) || self.body.iter().any(|body| body.uses(placeholder))
    }

    pub fn request(&self, values: Values) -> Result<HttpRequest, Failure> {
        let render = |template: &Template, escape| {
            template.render(values, escape).map_err(|empty| {
                let why = format!("`{{{}}}` has no value", empty.word());
                Failure::refused("bad-request", why)
            })
        };
        let body = self.body.as_ref().map(|it| render(it, for_json_string));
        Ok(HttpRequest {
            method: self.method.clone(),
            path: render(&self.path, for_url)?,
            headers: self.headers.clone(),
            body: body.transpose()?.unwrap_or_default(),
        })
    }

    pub fn answer(&self, response: &Response) -> Answer {
        let is = |pattern: &Option<Pattern>| pattern.as_ref().map(|p| matches(p, response));
        let reads = matches!(self.spec.kind, Some(OpKind::Read | OpKind::Count));
        let ok = is(&self.spec.ok).unwrap_or((200..300).contains(&response.status));
        if is(&self.spec.exists) == Some(true) {
            match self.spec.kind {
                None => Answer::Done,
                // It was sent once. A server that retries for it may find its own first attempt.
                Some(_) => Answer::Error(Failure::unknown("already-exists", quoted(response))),
            }
        } else if is(&self.spec.mismatch) == Some(true) {
            Answer::Mismatch
        } else if ok && !reads {
            Answer::Done
        } else if ok && let Some(value) = self.value(&response.body) {
            Answer::Value(Some(value))
        } else if is(&self.spec.missing) != Some(true) {
            Answer::Error(self.failure(response))
        } else if reads {
            Answer::Value(None)
        } else {
            Answer::Done
        }
    }

    fn value(&self, body: &[u8]) -> Option<Vec<u8>> {
        let value = match &self.spec.value {
            None => body.to_vec(),
            Some(pointer) => {
                let json: serde_json::Value = serde_json::from_slice(body).ok()?;
                match json.pointer(pointer)? {
                    serde_json::Value::Number(count) if self.spec.kind == Some(OpKind::Count) => {
                        count.to_string().into()
                    }
                    text => text.as_str()?.into(),
                }
            }
        };
        Encoding::decode(self.spec.encoding, value)
    }

    pub fn failure(&self, response: &Response) -> Failure {
        let status = response.status;
        let name = match status {
            200..300 => "unexpected-response".to_owned(),
            _ => format!("http-{status}"),
        };
        // "It does not exist" may be the drop's own doing, as "it exists" may be a create's.
        let is_gone = matches!(
            (&self.spec.kind, status),
            (Some(OpKind::Drop(_) | OpKind::Delete), 404 | 410)
        );
        Failure {
            refused: self.refused.contains(&status) && !is_gone,
            is_final: status == UNAUTHORIZED,
            ..Failure::unknown(&name, quoted(response))
        }
    }
}

fn quoted(Response { status, body }: &Response) -> String {
    let start = String::from_utf8_lossy(&body[..body.len().min(QUOTED_BYTES)]);
    format!("status {status}: {start}")
}

fn matches(pattern: &Pattern, response: &Response) -> bool {
    let has = |text: &String| String::from_utf8_lossy(&response.body).contains(text);
    response.status == pattern.status && has(&pattern.has) && !pattern.lacks.iter().any(has)
}

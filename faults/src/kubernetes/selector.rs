//! A label selector, as `kubectl -l` takes it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kube::core::{Expression, Selector, SelectorExt};
use regex::Regex;
use serde::{Deserialize, Serialize};

static TERM: LazyLock<Regex> = LazyLock::new(|| {
    let term = r"(?x-u) ^ \s* (?:
          ! \s* (?<absent> [\w./-]+ )
        | (?<key> [\w./-]+ ) (?:
              \s* (?<sign> ==? | != ) \s* (?<value> [\w.-]* )
            | \s+ (?<set> in | notin ) \s* \( (?<values> [\w.,\s-]+ ) \) )?
        ) \s* (?: , | $ )";
    Regex::new(term).expect("it is a valid pattern")
});

/// It is never empty, since an empty one would match every pod.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LabelSelector(Selector);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a label selector: write one such as \"app=store,tier in (hot, cold)\"")]
pub struct BadSelector(String);

impl LabelSelector {
    pub(super) fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }
}

impl TryFrom<String> for LabelSelector {
    type Error = BadSelector;

    fn try_from(text: String) -> Result<Self, BadSelector> {
        let (mut rest, mut terms) = (text.as_str(), Vec::new());
        while terms.is_empty() || !rest.trim().is_empty() {
            let term = TERM
                .captures(rest)
                .ok_or_else(|| BadSelector(text.clone()))?;
            let part = |name: &str| term.name(name).map_or("", |it| it.as_str()).to_owned();
            let values = || {
                part("values")
                    .split(',')
                    .map(|it| it.trim().to_owned())
                    .collect()
            };
            terms.push(match (&*part("sign"), &*part("set")) {
                ("!=", _) => Expression::NotEqual(part("key"), part("value")),
                ("=" | "==", _) => Expression::Equal(part("key"), part("value")),
                (_, "in") => Expression::In(part("key"), values()),
                (_, "notin") => Expression::NotIn(part("key"), values()),
                _ if part("key").is_empty() => Expression::DoesNotExist(part("absent")),
                _ => Expression::Exists(part("key")),
            });
            rest = &rest[term[0].len()..];
        }
        Ok(Self(terms.into_iter().collect()))
    }
}

impl From<LabelSelector> for String {
    fn from(selector: LabelSelector) -> Self {
        selector.to_string()
    }
}

impl std::fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_selects_as_in_kubernetes_and_survives_being_stored() {
        let labels = [("a.io/app", "store"), ("tier", "hot")];
        let labels = labels
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into();
        for (text, matches) in [
            ("a.io/app=store", true),
            (" a.io/app == store , tier!=cold ", true),
            ("a.io/app=store,tier=cold", false),
            ("tier in (cold, hot),a.io/app", true),
            ("tier notin (hot)", false),
            ("zone notin (a),!zone", true),
            ("!tier", false),
            ("zone", false),
        ] {
            let selector = LabelSelector::try_from(text.to_owned()).unwrap();
            let stored = LabelSelector::try_from(String::from(selector)).unwrap();
            assert_eq!(stored.matches(&labels), matches, "{text}");
        }
        for text in [
            "",
            " ",
            ",",
            "app: store",
            "a=b c=d",
            "a in ()",
            "a=b,,c",
            "a={release}",
        ] {
            assert!(LabelSelector::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}

//! Label selectors, as kured's `--blocking-pod-selector` takes them.

use std::fmt;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Selector {
    text: String,
    requirements: Vec<Requirement>,
}

struct Requirement {
    key: String,
    /// None for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    pub fn matches(&self, label: impl Fn(&str) -> Option<String>) -> bool {
        self.requirements.iter().all(|Requirement { key, values, is_negated }| {
            let is_among = |value| values.as_ref().is_none_or(|values| values.contains(&value));
            label(key).is_some_and(is_among) != *is_negated
        })
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut depth = 0;
        let parts = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        match parts.map(Requirement::parse).collect() {
            Some(requirements) => Ok(Self { text, requirements }),
            None => {
                Err(format!("{text:?} is not a selector such as app=batch,tier in (a,b),!done"))
            }
        }
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let word = |text: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
            text.trim().chars().all(is_allowed).then(|| text.trim().to_owned())
        };
        let list = |text: &str| {
            text.trim()
                .strip_prefix('(')?
                .strip_suffix(')')?
                .split(',')
                .map(word)
                .collect::<Option<_>>()
        };
        let operators =
            [("!=", true), ("==", false), ("=", false), (" notin", true), (" in", false)];
        let text = text.trim();
        let split = operators
            .into_iter()
            .find_map(|(operator, not)| Some((text.split_once(operator)?, operator, not)));
        let (key, values, is_negated) = match split {
            Some(((key, value), "!=" | "==" | "=", not)) => (key, Some(vec![word(value)?]), not),
            Some(((key, values), _, not)) => (key, Some(list(values)?), not),
            None => (text.strip_prefix('!').unwrap_or(text), None, text.starts_with('!')),
        };
        Some(Self { key: word(key).filter(|key| !key.is_empty())?, values, is_negated })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling() {
        let matches = |text: &str| {
            let selector = Selector::try_from(text.to_owned()).ok()?;
            Some(selector.matches(|key| (key == "app").then(|| "batch".into())))
        };
        for text in [
            "app",
            "app=batch",
            "app == batch, !done",
            "app in (web, batch),tier notin (a)",
            "tier!=a",
        ] {
            assert_eq!(matches(text), Some(true), "{text}");
        }
        for text in ["!app", "app=web", "app=batch,tier", "app notin (batch)"] {
            assert_eq!(matches(text), Some(false), "{text}");
        }
        for text in ["", "app batch", "app in batch", "=a", "app=a,", "app: batch"] {
            assert_eq!(matches(text), None, "{text}");
        }
    }
}

//! The entries of the setting `blockingPodSelectors`.

use std::fmt;

use nodeward_sdk::drain_order::Pod;
use nodeward_selector::{LabelSelector, Labels, Operator, Validation};
use serde::Deserialize;

/// A label selector for pods, as kured's `--blocking-pod-selector` takes it. It keeps the text as
/// written, because the reason why a node waits quotes it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct PodSelector {
    text: String,
    selector: LabelSelector,
}

/// An entry that does not parse, is blank, or compares numbers with `>` or `<`.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a selector such as app=batch,tier in (a,b),!done")]
pub struct InvalidSelector(String);

struct PodLabels<'a>(&'a Pod);

impl Labels for PodLabels<'_> {
    fn value(&self, key: &str) -> Option<impl AsRef<str>> {
        self.0.label(key)
    }
}

impl PodSelector {
    pub fn matches(&self, pod: &Pod) -> bool {
        self.selector.matches(&PodLabels(pod))
    }
}

impl TryFrom<String> for PodSelector {
    type Error = InvalidSelector;

    fn try_from(text: String) -> Result<Self, InvalidSelector> {
        // Stored settings may name a label that cannot exist, and they must still load.
        match LabelSelector::parse_with(&text, Validation::CharactersOnly) {
            Ok(selector) if is_supported(&selector) => Ok(Self { text, selector }),
            Ok(_) | Err(_) => Err(InvalidSelector(text)),
        }
    }
}

/// A blank selector is refused because it would match every pod, and so block every drain.
fn is_supported(selector: &LabelSelector) -> bool {
    let compares_numbers = |operator| matches!(operator, &Operator::Gt(_) | &Operator::Lt(_));
    selector.specificity() > 0 && !selector.operators().any(compares_numbers)
}

impl fmt::Display for PodSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

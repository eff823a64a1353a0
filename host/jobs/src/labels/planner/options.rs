//! What policies may set. It is fixed at install time, and no ConfigMap can widen it.

use nodeward_model::label_selector::LabelSelector;
use nodeward_model::names::{NameError, check_key, check_label_value, is_within};
use nodeward_model::quantity;
use nodeward_model::text::printable;
use regex_lite::Regex;

use super::{FEATURE_NAMESPACE, Key, Kind};

const MAX_ANNOTATION_BYTES: usize = 1024;
const PROFILE_NAMESPACE: &str = "profile.node.kubernetes.io";

/// The flags that limit what policies may set. The defaults are nfd-master's.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The namespace of nfd-master, whose NodeFeatures are merged first.
    pub namespace: String,
    /// Whether a flag gave the namespace. If not, a node's own NodeFeature may be in any namespace.
    pub is_namespace_given: bool,
    /// The nodes that may be written.
    pub node_selector: LabelSelector,
    /// The prefix of the names of nfd-master's tracking annotations.
    pub instance: String,
    pub enable_taints: bool,
    pub disable_labels: bool,
    pub disable_annotations: bool,
    pub disable_resources: bool,
    pub deny_third_party_labels: bool,
    /// Whether to leave alone a key that is there already and that no policy set.
    pub keep_foreign: bool,
    pub allow_bare_keys: bool,
    pub extra_label_namespaces: Vec<String>,
    /// The namespaces in which labels are refused. Each is exact, or is `*` and a suffix.
    pub denied_label_namespaces: Vec<String>,
    pub label_whitelist: Option<Regex>,
}

/// Why an item is dropped.
#[derive(Debug)]
pub(super) enum Refusal {
    /// A flag filters the item out, so it is not reported as a problem.
    Filtered(&'static str),
    /// The key is invalid or is not allowed.
    Key(KeyError),
    /// The value is invalid. The node keeps any value that the key had before.
    Value(String),
}

/// Why a policy may not set a key.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeyError {
    #[error("its key is invalid: {0}")]
    Invalid(NameError),
    #[error("its key needs a namespace, such as {FEATURE_NAMESPACE}/")]
    NoNamespace,
    #[error("its namespace is denied by --deny-label-ns")]
    Denied,
    #[error("its namespace is reserved")]
    Reserved,
    #[error("its namespace is reserved; --extra-label-ns would allow it")]
    ReservedForLabels,
}

/// Why the API server would refuse a value.
#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error(transparent)]
    Label(#[from] NameError),
    #[error("it may be at most {MAX_ANNOTATION_BYTES} bytes long")]
    TooLong,
    #[error("it must be a quantity, such as 4 or 16Gi")]
    NotQuantity,
    #[error("it must be from 0 to 9e18")]
    OutOfRange,
    #[error("it must be a whole number")]
    NotWhole,
}

impl Options {
    /// Checks that a policy may set this key to this value.
    pub(super) fn admit(&self, key: &Key, value: &str) -> Result<(), Refusal> {
        let (namespace, name) = key.name.split_once('/').unwrap_or(("", &key.name));
        self.filter(key.kind, name).map_err(Refusal::Filtered)?;
        check_key(&key.name).map_err(|cause| Refusal::Key(KeyError::Invalid(cause)))?;
        self.check_namespace(key.kind, namespace).map_err(Refusal::Key)?;
        check_value(key, value).map_err(|cause| {
            Refusal::Value(format!("its value \"{}\" is invalid: {cause}", printable(value, 80)))
        })
    }

    fn filter(&self, kind: Kind, name: &str) -> Result<(), &'static str> {
        let is_unlisted = || self.label_whitelist.as_ref().is_some_and(|list| !list.is_match(name));
        match kind {
            Kind::Label if self.disable_labels => Err("restrictions.disableLabels is set"),
            Kind::Label if is_unlisted() => Err("it does not match --label-whitelist"),
            Kind::Annotation if self.disable_annotations => {
                Err("restrictions.disableAnnotations is set")
            }
            Kind::Resource if self.disable_resources => {
                Err("restrictions.disableExtendedResources is set")
            }
            Kind::Taint(_) if !self.enable_taints => Err("taints need --enable-taints"),
            _ => Ok(()),
        }
    }

    fn check_namespace(&self, kind: Kind, namespace: &str) -> Result<(), KeyError> {
        let is_label = kind == Kind::Label;
        let is_denied = |pattern: &String| match pattern.strip_prefix('*') {
            Some(suffix) => namespace.ends_with(suffix),
            None => namespace == pattern,
        };
        let is_for_features = is_within(namespace, FEATURE_NAMESPACE)
            || (is_label && is_within(namespace, PROFILE_NAMESPACE));
        let is_reserved = is_within(namespace, "nodeward.io")
            || (is_within(namespace, "kubernetes.io") && !is_for_features);

        if is_label && self.extra_label_namespaces.iter().any(|extra| extra == namespace) {
            Ok(())
        } else if namespace.is_empty()
            && (kind.is_taint() || kind == Kind::Resource || !self.allow_bare_keys)
        {
            Err(KeyError::NoNamespace)
        } else if is_label && self.denied_label_namespaces.iter().any(is_denied) {
            Err(KeyError::Denied)
        } else if is_reserved {
            Err(if is_label { KeyError::ReservedForLabels } else { KeyError::Reserved })
        } else {
            Ok(())
        }
    }
}

/// Whatever the API server would refuse is dropped here, or it would fail the node's whole patch.
fn check_value(key: &Key, value: &str) -> Result<(), ValueError> {
    match key.kind {
        Kind::Label | Kind::Taint(_) => Ok(check_label_value(value)?),
        Kind::Annotation if value.len() > MAX_ANNOTATION_BYTES => Err(ValueError::TooLong),
        Kind::Annotation => Ok(()),
        Kind::Resource => match quantity::parse(value) {
            None => Err(ValueError::NotQuantity),
            Some(amount) if !(0.0..9e18).contains(&amount) => Err(ValueError::OutOfRange),
            Some(amount) if amount.fract() != 0.0 && !key.name.contains("kubernetes.io/") => {
                Err(ValueError::NotWhole)
            }
            Some(_) => Ok(()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `F/` stands for the feature namespace.
    fn verdict(options: &Options, item: &str) -> String {
        let (noun, rest) = item.split_once(' ').unwrap();
        let (key, value) = rest.split_once('=').unwrap();
        let key = Key::parse(noun, &key.replace("F/", "feature.node.kubernetes.io/")).unwrap();
        match options.admit(&key, value) {
            Ok(()) => "ok".into(),
            Err(Refusal::Key(cause)) => format!("Key: {cause}"),
            Err(refusal) => format!("{refusal:?}"),
        }
    }

    #[track_caller]
    fn check(options: Options, cases: &[(&str, &str)]) {
        for (item, want) in cases {
            let got = verdict(&options, item);
            assert!(got.contains(want) && (got == "ok") == (*want == "ok"), "{item}: {got}");
        }
    }

    #[test]
    fn syntax_and_reserved_namespaces() {
        let (longest, big) = ("x".repeat(63), "x".repeat(1024));
        check(
            Options { enable_taints: true, ..Options::default() },
            &[
                ("label F/a=", "ok"),
                ("label sub.F/A_b.c-1=A_b.c-1", "ok"),
                ("label a.profile.node.kubernetes.io/a=1", "ok"),
                ("label k8s.io/a=1", "ok"),
                ("label notkubernetes.io/a=1", "ok"),
                (&format!("label F/{longest}={longest}"), "ok"),
                (&format!("label F/{longest}x=1"), "at most 63"),
                (&format!("label F/a={longest}x"), "at most 63"),
                ("label F/a=two words", "Value"),
                ("label F/a=-1", "begin and end"),
                ("label F/=1", "Key"),
                ("label F/a/b=1", "Key"),
                ("label Example.com/a=1", "lower case"),
                ("label bare=1", "needs a namespace"),
                ("label kubernetes.io/a=1", "reserved; --extra-label-ns"),
                ("label node-role.kubernetes.io/a=1", "reserved"),
                ("label xF/a=1", "reserved"),
                (&format!("annotation F/a={big}"), "ok"),
                (&format!("annotation F/a={big}x"), "1024 bytes"),
                ("annotation profile.node.kubernetes.io/a=1", "reserved"),
                ("annotation nfd.node.kubernetes.io/feature-labels=x", "reserved"),
                ("annotation other.policies.nodeward.io/labels=x", "reserved"),
                ("resource F/a=500m", "ok"),
                ("resource example.com/a=16Gi", "ok"),
                ("resource example.com/a=500m", "whole number"),
                ("resource F/a=-1", "from 0"),
                ("resource F/a=many", "quantity"),
                ("resource cpu=1", "needs a namespace"),
                ("taint example.com/a:NoExecute=", "ok"),
                ("taint F/a:NoSchedule=a,b", "Value"),
                ("taint node.kubernetes.io/unreachable:NoExecute=", "reserved"),
                ("taint bare:NoSchedule=", "needs a namespace"),
            ],
        );
    }

    #[test]
    fn the_namespace_options_bear_on_labels_alone() {
        let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect();
        check(
            Options {
                extra_label_namespaces: list(&["node-role.kubernetes.io", "fine.bad.io"]),
                denied_label_namespaces: list(&["example.com", "*bad.io"]),
                ..Options::default()
            },
            &[
                ("label node-role.kubernetes.io/gpu=", "ok"),
                ("label node-role.kubernetes.io/gpu=not valid", "Value"),
                ("label x.node-role.kubernetes.io/gpu=", "reserved"),
                ("annotation node-role.kubernetes.io/gpu=", "reserved"),
                ("label example.com/a=", "denied"),
                ("label sub.example.com/a=", "ok"),
                ("annotation example.com/a=", "ok"),
                ("label verybad.io/a=", "denied"),
                ("label fine.bad.io/a=", "ok"),
            ],
        );
        let all = Options { denied_label_namespaces: list(&["*"]), ..Options::default() };
        check(all, &[("label F/a=", "denied")]);
    }

    #[test]
    fn filters_and_bare_keys() {
        check(
            Options { label_whitelist: Regex::new("^cpu|gpu").ok(), ..Options::default() },
            &[
                ("label F/cpu-model=1", "ok"),
                ("label example.com/has-gpu=1", "ok"),
                ("label cpu.example.com/x=1", "Filtered"),
                ("annotation F/x=1", "ok"),
                ("taint F/cpu:NoSchedule=", "--enable-taints"),
            ],
        );
        let (disable_labels, disable_annotations, disable_resources) = (true, true, true);
        check(
            Options {
                disable_labels,
                disable_annotations,
                disable_resources,
                ..Options::default()
            },
            &["label F/a=1", "annotation F/a=1", "resource F/a=1"].map(|item| (item, "Filtered")),
        );
        check(
            Options { allow_bare_keys: true, enable_taints: true, ..Options::default() },
            &[
                ("label a=1", "ok"),
                ("annotation a=1", "ok"),
                ("resource memory=1", "needs a namespace"),
                ("taint a:NoSchedule=", "needs a namespace"),
            ],
        );
    }
}

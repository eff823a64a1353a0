//! What is wrong, said once however many nodes it touches.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::policy::PolicyError;
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

use super::{Key, Warning};

/// The reason of a key that is frozen.
pub const KEY_FLAPPING: &str = "KeyFlapping";

/// A message may quote a node's own values, and then there is one for every node.
const MAX_ALIKE: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The object at fault, if the policy cited one.
    pub object: Option<Arc<ObjectId>>,
    pub reason: Text,
    pub message: String,
    /// A policy gave no answer or a key is frozen, so the nodes keep what they have.
    pub is_failure: bool,
    /// By name. Never empty.
    pub nodes: Vec<Arc<Node>>,
}

#[derive(Default)]
pub(super) struct Problems<'a>(BTreeMap<Subject<'a>, BTreeMap<String, Vec<Arc<Node>>>>);

/// In the order that they are reported in: failures first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject<'a> {
    is_warning: bool,
    object: Option<&'a Arc<ObjectId>>,
    policy: &'a str,
    source: Option<&'a str>,
    reason: &'a str,
}

impl<'a> Problems<'a> {
    pub fn warn(&mut self, node: &Arc<Node>, policy: &'a str, warning: &'a Warning) {
        let Warning { source, reason, message } = warning;
        let object = source.as_ref().and_then(|source| source.object.as_ref());
        let source = source.as_ref().map(|source| &*source.name);
        self.add(node, Subject { is_warning: true, object, policy, source, reason }, message);
    }

    pub fn fail(&mut self, node: &Arc<Node>, PolicyError { policy, fault, .. }: &'a PolicyError) {
        let reason = fault.reason();
        let subject = Subject { is_warning: false, object: None, policy, source: None, reason };
        self.add(node, subject, &fault.to_string());
    }

    pub fn freeze(&mut self, node: &Arc<Node>, key: &Key) {
        let reason = KEY_FLAPPING;
        let subject = Subject { is_warning: false, object: None, policy: "", source: None, reason };
        let message = format!(
            "{key} keeps changing back, so it is written only once in five minutes; see whether its policy undoes its own answer, or another controller writes it too"
        );
        self.add(node, subject, &message);
    }

    fn add(&mut self, node: &Arc<Node>, subject: Subject<'a>, message: &str) {
        let alike = self.0.entry(subject).or_default();
        if let Some(nodes) = alike.get_mut(message) {
            if nodes.last().is_none_or(|last| !Arc::ptr_eq(last, node)) {
                nodes.push(node.clone());
            }
        } else if alike.len() < MAX_ALIKE {
            alike.insert(message.into(), vec![node.clone()]);
        }
    }

    pub fn into_list(self) -> Vec<Problem> {
        let problems = self.0.into_iter().flat_map(|(subject, alike)| {
            let Subject { is_warning, object, policy, source, reason } = subject;
            // The problem is filed under its object, so that need not be said again.
            let part =
                object.zip(source).and_then(|(o, name)| name.strip_prefix(&format!("{o}, ")));
            let whose = match (part, source) {
                (Some(part), _) => format!("{part}: "),
                (None, Some(source)) => format!("policy {policy}, {source}: "),
                (None, None) if policy.is_empty() => String::new(),
                (None, None) => format!("policy {policy}: "),
            };
            alike.into_iter().map(move |(message, nodes)| Problem {
                object: object.cloned(),
                reason: reason.into(),
                message: format!("{whose}{message}"),
                is_failure: !is_warning,
                nodes,
            })
        });
        problems.collect()
    }
}

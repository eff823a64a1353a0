//! Groups warnings and failures, so that each is reported once however many nodes it affects.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::policy::PolicyError;
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

use super::{Key, Warning};

/// The reason of the problem that reports a frozen key.
pub const KEY_FLAPPING: &str = "KeyFlapping";

/// The most messages that are kept for one source and reason. A message may quote a node's own
/// values, and there would then be one for every node.
const MAX_MESSAGES: usize = 8;

/// A warning or a failure, with the nodes that it affects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The object at fault, if the policy cited one.
    pub object: Option<Arc<ObjectId>>,
    pub reason: Text,
    pub message: String,
    /// Whether a policy gave no answer or a key is frozen, so that the nodes keep what they have.
    pub is_failure: bool,
    /// The affected nodes, sorted by name. There is at least one.
    pub nodes: Vec<Arc<Node>>,
}

/// Collects the problems of single nodes, and groups those that have the same message.
#[derive(Default)]
pub(super) struct Problems<'a>(BTreeMap<ProblemKey<'a>, BTreeMap<String, Vec<Arc<Node>>>>);

/// What problems are grouped by. It sorts them in the order of the report, with failures first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ProblemKey<'a> {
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
        self.add(node, ProblemKey { is_warning: true, object, policy, source, reason }, message);
    }

    pub fn fail(&mut self, node: &Arc<Node>, PolicyError { policy, fault, .. }: &'a PolicyError) {
        let reason = fault.reason();
        let problem_key =
            ProblemKey { is_warning: false, object: None, policy, source: None, reason };
        self.add(node, problem_key, &fault.to_string());
    }

    pub fn freeze(&mut self, node: &Arc<Node>, key: &Key) {
        let reason = KEY_FLAPPING;
        let problem_key =
            ProblemKey { is_warning: false, object: None, policy: "", source: None, reason };
        let message = format!(
            "{key} keeps changing back, so it is written only once in five minutes; see whether its policy undoes its own answer, or another controller writes it too"
        );
        self.add(node, problem_key, &message);
    }

    fn add(&mut self, node: &Arc<Node>, problem_key: ProblemKey<'a>, message: &str) {
        let by_message = self.0.entry(problem_key).or_default();
        if let Some(nodes) = by_message.get_mut(message) {
            if nodes.last().is_none_or(|last| !Arc::ptr_eq(last, node)) {
                nodes.push(node.clone());
            }
        } else if by_message.len() < MAX_MESSAGES {
            by_message.insert(message.into(), vec![node.clone()]);
        }
    }

    pub fn into_list(self) -> Vec<Problem> {
        let problems = self.0.into_iter().flat_map(|(problem_key, by_message)| {
            let ProblemKey { is_warning, object, policy, source, reason } = problem_key;
            // The problem is filed under its object, so that need not be said again.
            let part =
                object.zip(source).and_then(|(o, name)| name.strip_prefix(&format!("{o}, ")));
            let prefix = match (part, source) {
                (Some(part), _) => format!("{part}: "),
                (None, Some(source)) => format!("policy {policy}, {source}: "),
                (None, None) if policy.is_empty() => String::new(),
                (None, None) => format!("policy {policy}: "),
            };
            by_message.into_iter().map(move |(message, nodes)| Problem {
                object: object.cloned(),
                reason: reason.into(),
                message: format!("{prefix}{message}"),
                is_failure: !is_warning,
                nodes,
            })
        });
        problems.collect()
    }
}

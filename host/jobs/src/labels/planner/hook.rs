//! What a `labels` policy is asked, and its answer as it arrives.

use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::{Fault, Hook, TextMeter};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

use super::{FeatureReads, Features, Key, Kind, Warning};

/// The most calls that a policy may make on one answer, not counting notes.
const MAX_ITEMS: usize = 16_384;
const MAX_BYTES: usize = 2 << 20;

/// The `labels` hook.
pub enum Labels {}

impl Hook for Labels {
    const NAME: &'static str = "labels";
    type Request = Request;
    type Answer = Answer;

    fn subject(request: &Request) -> String {
        format!("node {}", request.node.name)
    }

    fn size(request: &Request) -> usize {
        request.features.size()
    }

    fn node(request: &Request, _: usize) -> Option<&Node> {
        Some(&request.node)
    }

    fn node_reads(answer: &mut Answer) -> &mut Option<NodeReads> {
        &mut answer.node_reads
    }
}

/// What a policy is given about one node.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The node, without the keys that policies have set.
    pub node: Arc<Node>,
    pub features: Arc<Features>,
    pub is_explaining: bool,
}

/// A part of a policy, such as a rule.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// A name such as `NodeFeatureRule gpu, rule nvidia`. Two sources with one name are the same
    /// source.
    pub name: Text,
    pub object: Option<Arc<ObjectId>>,
}

/// One key and value that a policy wants a node to have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    pub key: Key,
    pub value: Text,
    /// The part of the policy that set the key, or None for the policy as a whole.
    pub source: Option<Arc<Source>>,
    /// The policy's reason, which is kept only while explaining.
    pub reason: Option<Text>,
}

/// A policy's statement that a part of its answer may be incomplete.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct PartialMark {
    pub scope: Scope,
    pub source: Option<Arc<Source>>,
    pub reason: Text,
}

/// Which keys are partial: those with a prefix, one key, or those of the cited source.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Prefix(Text),
    Key(Text),
    Source,
}

/// A policy's answer as it arrives. Only its size has been checked.
#[derive(Debug, Default)]
pub struct Answer {
    /// Whether the policy read the Node. A change to what it did not read cannot change its answer.
    pub has_read_node: bool,
    pub node_reads: Option<NodeReads>,
    pub has_read_features: bool,
    pub reads: FeatureReads,
    pub(super) items: Vec<Item>,
    pub(super) partial_marks: Vec<PartialMark>,
    pub(super) warnings: Vec<Warning>,
    pub(super) notes: Vec<(Option<Arc<Source>>, String)>,
    pub(super) groups: Vec<(Arc<ObjectId>, String)>,
    /// The sources that the policy has cited. New items belong to the last one.
    pub(super) cited: Vec<Arc<Source>>,
    count: usize,
    text: TextMeter<MAX_BYTES>,
    /// Explanations have a limit of their own, so that explaining cannot make an answer too large.
    explanations: TextMeter<MAX_BYTES>,
}

impl Answer {
    pub fn set(&mut self, kind: Kind, key: &str, value: &str, reason: &str) -> Result<(), Fault> {
        let source = self.next()?;
        self.text.count(key)?;
        self.text.count(value)?;
        let reason = self.explanation(reason).map(Into::into);
        let key = Key { kind, name: key.into() };
        self.items.push(Item { key, value: value.into(), source, reason });
        Ok(())
    }

    pub fn join_group(&mut self, group: Arc<ObjectId>, reason: &str) -> Result<(), Fault> {
        self.next()?;
        let reason = self.explanation(reason).unwrap_or_default();
        self.groups.push((group, reason));
        Ok(())
    }

    pub fn partial(&mut self, key_prefix: &str, reason: &str) -> Result<(), Fault> {
        self.text.count(key_prefix)?;
        self.mark_partial(Scope::Prefix(key_prefix.into()), reason)
    }

    pub fn partial_key(&mut self, key: &str, reason: &str) -> Result<(), Fault> {
        self.text.count(key)?;
        self.mark_partial(Scope::Key(key.into()), reason)
    }

    pub fn partial_source(&mut self, reason: &str) -> Result<(), Fault> {
        let whole = Scope::Prefix("".into());
        self.mark_partial(if self.cited.is_empty() { whole } else { Scope::Source }, reason)
    }

    pub fn cite(&mut self, part: &str, object: Option<Arc<ObjectId>>) -> Result<(), Fault> {
        self.next()?;
        let part = self.text.admit(part)?;
        let name = object.as_ref().map(|object| format!("{object}, {part}")).unwrap_or(part);
        self.cited.push(Arc::new(Source { name: name.into(), object }));
        Ok(())
    }

    pub fn warn(&mut self, reason: &str, message: &str) -> Result<(), Fault> {
        let source = self.next()?;
        let is_word = reason.starts_with(|c: char| c.is_ascii_uppercase())
            && reason.len() <= 64
            && reason.bytes().all(|c| c.is_ascii_alphanumeric());
        let reason = if is_word { reason } else { "PolicyWarning" }.into();
        self.warnings.push(Warning { source, reason, message: self.text.admit(message)?.into() });
        Ok(())
    }

    pub fn note(&mut self, message: &str) {
        let note = self.explanation(message).map(|note| (self.cited.last().cloned(), note));
        self.notes.extend(note);
    }

    fn mark_partial(&mut self, scope: Scope, reason: &str) -> Result<(), Fault> {
        let source = self.next()?;
        self.partial_marks.push(PartialMark {
            scope,
            source,
            reason: self.text.admit(reason)?.into(),
        });
        Ok(())
    }

    fn explanation(&mut self, text: &str) -> Option<String> {
        if text.is_empty() { None } else { self.explanations.admit(text).ok() }
    }

    /// Counts one more item, and returns its source.
    fn next(&mut self) -> Result<Option<Arc<Source>>, Fault> {
        self.count += 1;
        if self.count > MAX_ITEMS {
            return Err(Fault::AnswerTooLarge { limit: MAX_ITEMS, unit: "items" });
        }
        Ok(self.cited.last().cloned())
    }
}

//! What a `labels` policy is asked, and its answer as it arrives.

use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::policy::{Fault, Hook, TextMeter};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

use super::{Features, Key, Kind, Looks, Warning};

/// Each call on the answer is an item, unless it is a note.
const MAX_ITEMS: usize = 16_384;
const MAX_BYTES: usize = 2 << 20;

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
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Without the keys that policies have set.
    pub node: Arc<Node>,
    pub features: Arc<Features>,
    pub is_explaining: bool,
}

/// A part of a policy, such as a rule.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// `NodeFeatureRule gpu, rule nvidia`. Two with one name are the same source.
    pub name: Text,
    pub object: Option<Arc<ObjectId>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    pub key: Key,
    pub value: Text,
    /// None for the policy as a whole.
    pub source: Option<Arc<Source>>,
    /// Only while explaining.
    pub reason: Option<Text>,
}

/// A part of the answer that may be incomplete.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Doubt {
    pub scope: Scope,
    pub source: Option<Arc<Source>>,
    pub reason: Text,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    Prefix(Text),
    Key(Text),
    Source,
}

/// Unchecked. Only its size is bounded.
#[derive(Debug, Default)]
pub struct Answer {
    /// What the policy looked at. A change to anything else cannot change its answer.
    pub has_read_node: bool,
    pub has_read_features: bool,
    pub looks: Looks,
    pub(super) items: Vec<Item>,
    pub(super) doubts: Vec<Doubt>,
    pub(super) warnings: Vec<Warning>,
    pub(super) notes: Vec<(Option<Arc<Source>>, String)>,
    pub(super) groups: Vec<(Arc<ObjectId>, String)>,
    /// The last is the one in force.
    pub(super) cited: Vec<Arc<Source>>,
    count: usize,
    text: TextMeter<MAX_BYTES>,
    /// Apart, so that explaining cannot void an answer.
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
        self.doubt(Scope::Prefix(key_prefix.into()), reason)
    }

    pub fn partial_key(&mut self, key: &str, reason: &str) -> Result<(), Fault> {
        self.text.count(key)?;
        self.doubt(Scope::Key(key.into()), reason)
    }

    pub fn partial_source(&mut self, reason: &str) -> Result<(), Fault> {
        let whole = Scope::Prefix("".into());
        self.doubt(if self.cited.is_empty() { whole } else { Scope::Source }, reason)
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

    fn doubt(&mut self, scope: Scope, reason: &str) -> Result<(), Fault> {
        let source = self.next()?;
        self.doubts.push(Doubt { scope, source, reason: self.text.admit(reason)?.into() });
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

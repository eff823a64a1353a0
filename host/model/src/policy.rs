//! What a policy is to the host, whatever its hook and wherever it runs.

use std::time::Duration;

use crate::UnixTime;
use crate::node::Node;
use crate::node_reads::NodeReads;
use crate::text::{Text, printable};

/// One kind of question that the host puts to policies.
pub trait Hook: 'static {
    /// The value of a policy ConfigMap's `nodeward.io/hook` label.
    const NAME: &'static str;
    /// What the host gives a policy in one call.
    type Request: Clone + Send;
    /// What the policy returns, before the host has checked it.
    type Answer: Default + Send;

    /// Names what the request is about for a message, as in `node worker-1`.
    fn subject(request: &Self::Request) -> String;

    /// Returns the number of objects in the request. A call's budget grows with this number.
    fn size(request: &Self::Request) -> usize;

    /// Returns the node that has this index in the request.
    fn node(request: &Self::Request, index: usize) -> Option<&Node>;

    /// Returns the answer's record of what the policy read of nodes. The sandbox keeps it. With
    /// None, the policy may have read anything.
    fn node_reads(answer: &mut Self::Answer) -> &mut Option<NodeReads>;

    /// Returns the request's time if it has one, and records that the answer depends on it.
    fn read_time(_request: &Self::Request, _answer: &mut Self::Answer) -> Option<UnixTime> {
        None
    }
}

/// A policy for one hook. Its answers are only proposals, which the host checks before it uses
/// them.
pub trait Policy<H: Hook> {
    fn name(&self) -> &Text;

    /// Returns the digest of the policy's version, for the log.
    fn version(&self) -> &str {
        ""
    }

    fn decide(&mut self, request: &H::Request) -> Result<H::Answer, Fault>;

    /// Returns more instances of this policy, to be called in parallel, or none. They divide its
    /// memory limit between them, so only this instance can tell whether a call truly fails.
    fn split(&self) -> Vec<Box<dyn Policy<H> + Send + '_>> {
        Vec::new()
    }
}

impl<H: Hook> Policy<H> for Box<dyn Policy<H> + Send + '_> {
    fn name(&self) -> &Text {
        (**self).name()
    }

    fn version(&self) -> &str {
        (**self).version()
    }

    fn decide(&mut self, request: &H::Request) -> Result<H::Answer, Fault> {
        (**self).decide(request)
    }
}

/// Which version of which policy made a decision, and the reason that it gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rationale {
    pub policy: Text,
    pub version: Text,
    pub reason: Text,
}

impl Rationale {
    pub fn new<H: Hook>(policy: &dyn Policy<H>, reason: &str) -> Self {
        Self {
            policy: policy.name().clone(),
            version: policy.version().into(),
            reason: reason.into(),
        }
    }
}

/// Why a call gave no usable answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it ran out of fuel (--policy-fuel is {0} units, and grows with the input)")]
    OutOfFuel(u64),
    #[error("it ran past its time limit of {0:?} (--policy-timeout)")]
    TimedOut(Duration),
    #[error("it asked for more than its limit of {0} bytes of memory (--policy-memory)")]
    OutOfMemory(usize),
    #[error("it used up its {0} bytes of stack")]
    StackOverflow(usize),
    #[error("it held more than its limit of {0} handles")]
    TooManyHandles(usize),
    #[error("its answer went past the limit of {limit} {unit}")]
    AnswerTooLarge { limit: usize, unit: &'static str },
    #[error("it used a handle from an earlier call")]
    StaleHandle,
    #[error("it tried to {0}, which a policy may not do")]
    Denied(String),
    #[error("it trapped: {0}")]
    Trapped(String),
    #[error("it returned an error: {0}")]
    Failed(String),
    #[error("the host refused its answer: {0}")]
    Refused(String),
}

impl Fault {
    /// Returns the reason under which Events, conditions and metrics report this fault.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::OutOfFuel(_) => "PolicyOutOfFuel",
            Self::TimedOut(_) => "PolicyTimedOut",
            Self::OutOfMemory(_) => "PolicyOutOfMemory",
            Self::StackOverflow(_) => "PolicyStackOverflow",
            Self::TooManyHandles(_) => "PolicyTooManyHandles",
            Self::AnswerTooLarge { .. } => "PolicyAnswerTooLarge",
            Self::StaleHandle => "PolicyStaleHandle",
            Self::Denied(_) => "PolicyDenied",
            Self::Trapped(_) => "PolicyTrapped",
            Self::Failed(_) => "PolicyFailed",
            Self::Refused(_) => "PolicyAnswerRefused",
        }
    }
}

/// A [`Fault`], with the policy and the subject of the call that caused it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("policy {policy} failed for {subject}: {fault}")]
pub struct PolicyError {
    pub policy: Text,
    pub subject: String,
    pub fault: Fault,
}

/// Calls a policy and passes its answer through `check`, so that no unchecked answer reaches the
/// caller. An error from `check` becomes [`Fault::Refused`].
pub fn ask<H: Hook, T>(
    policy: &mut dyn Policy<H>,
    request: &H::Request,
    check: impl FnOnce(H::Answer) -> Result<T, String>,
) -> Result<T, PolicyError> {
    let checked = policy.decide(request).and_then(|answer| check(answer).map_err(Fault::Refused));
    checked.map_err(|fault| PolicyError {
        policy: policy.name().clone(),
        subject: H::subject(request),
        fault,
    })
}

/// The most that is kept of one reason or message from a policy.
pub const MAX_TEXT_BYTES: usize = 512;

/// Counts the bytes of text in an answer as they arrive, and fails once they exceed `LIMIT`.
#[derive(Clone, Debug, Default)]
pub struct TextMeter<const LIMIT: usize>(usize);

impl<const LIMIT: usize> TextMeter<LIMIT> {
    /// Counts the text, and returns it in a form that is safe to print.
    pub fn admit(&mut self, text: &str) -> Result<String, Fault> {
        self.count(text).map(|()| printable(text, MAX_TEXT_BYTES))
    }

    /// Counts text that the caller keeps unchanged and checks later.
    pub fn count(&mut self, text: &str) -> Result<(), Fault> {
        // An empty string costs something too, or a policy could send them without end.
        self.0 = self.0.saturating_add(text.len().max(1));
        if self.0 > LIMIT {
            return Err(Fault::AnswerTooLarge { limit: LIMIT, unit: "bytes" });
        }
        Ok(())
    }
}

//! A hook's policies, as its job sees them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use nodeward_model::evaluation::Enforcing;
use nodeward_model::policy::Policy;
use nodeward_model::text::Text;
use nodeward_sandbox::{Guest, Loaded};

/// The state of each of a hook's policies, by name.
pub type PolicySet<H> = BTreeMap<Text, PolicyState<H>>;

/// A loaded policy, or why decisions must wait.
pub type Running<H> = Result<Arc<Loaded<H>>, String>;

/// Whether a job can call a policy.
pub enum PolicyState<H: Guest> {
    /// Its mode is `off`.
    Off,
    /// It runs only in shadow.
    Shadow,
    /// Its first version is on its way.
    Starting,
    /// It has finished starting, and either takes calls or has a reason why not.
    Started(Running<H>),
}

impl<H: Guest> PolicyState<H> {
    /// Returns the state of a policy that has no version to call, for this reason.
    pub fn not_loaded(name: &str, why: impl Display) -> Self {
        Self::Started(Err(format!("policy {name} is not loaded: {why}")))
    }

    /// Whether both run, and differ at most in what they have read.
    pub fn is_same_version(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Started(Ok(a)), Self::Started(Ok(b))) if a.is_same_version(b))
    }

    /// Returns the loaded policy, or the status message for a decision that has to wait for it.
    pub fn running(&self, name: &str) -> Result<&Arc<Loaded<H>>, String> {
        match self {
            Self::Started(running) => running.as_ref().map_err(Clone::clone),
            Self::Starting => Err(format!("policy {name} is being loaded")),
            Self::Off => Err(format!("policy {name} does not decide: its mode is off")),
            Self::Shadow => Err(format!("policy {name} does not decide: its mode is shadow")),
        }
    }
}

/// Returns the policies that decide, to compare a candidate with. What they log is dropped.
pub fn enforcing<H: Guest>(policy_set: &PolicySet<H>) -> Enforcing<'_, H> {
    let each = policy_set.iter().filter_map(|(name, state)| {
        let batch: Box<dyn Policy<H>> = Box::new(state.running(name).ok()?.quiet_batch());
        Some((name.clone(), batch))
    });
    each.collect()
}

impl<H: Guest> Clone for PolicyState<H> {
    fn clone(&self) -> Self {
        match self {
            Self::Off => Self::Off,
            Self::Shadow => Self::Shadow,
            Self::Starting => Self::Starting,
            Self::Started(running) => Self::Started(running.clone()),
        }
    }
}

/// Loaded policies are compared by identity, so that every reload wakes the job.
impl<H: Guest> PartialEq for PolicyState<H> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Started(a), Self::Started(b)) => {
                a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

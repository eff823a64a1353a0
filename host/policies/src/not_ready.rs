//! Why a version of a policy is not ready, and whether waiting can help.

use std::fmt::Display;

use nodeward_model::policy::Fault;
use nodeward_sandbox::LoadError;

/// The reason that a version cannot take calls, sorted by what the controller does about it. Each
/// variant holds the message for the policy's status.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotReady {
    /// The objects that it reads have not been listed yet.
    #[error("{why}")]
    Listing { why: String, has_failed: bool },
    /// The cause may pass, so the version is tried again.
    #[error("{0}")]
    Waiting(String),
    /// The version needs an edit.
    #[error("{0}")]
    Refused(String),
}

impl NotReady {
    pub(crate) fn waiting(cause: impl Display) -> Self {
        Self::Waiting(cause.to_string())
    }

    pub(crate) fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string())
    }

    /// Whether nothing has failed, and a list is merely still on its way.
    pub(crate) fn is_pending(&self) -> bool {
        matches!(self, Self::Listing { has_failed: false, .. })
    }
}

impl From<LoadError> for NotReady {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Interrupted(_) | LoadError::Fault(Fault::TimedOut(_)) => {
                Self::Waiting(error.to_string())
            }
            _ => Self::Refused(error.to_string()),
        }
    }
}

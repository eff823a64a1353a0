//! The reasons for which a pool is paused.

use std::fmt;

use jiff::Timestamp;
use nodeward_model::UnixTime;
use nodeward_model::text::{Text, printable};

/// One reason for which a pool begins nothing new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pause {
    /// A MaintenancePause.
    Object {
        name: Text,
        holder: Option<Text>,
        reason: Option<Text>,
        until: Option<UnixTime>,
    },
    /// The pool's annotation, with the reason that it gives.
    Annotation(Option<Text>),
    /// The pool's `spec.paused`.
    Spec,
    /// A query of the pool's `pauseWhen` has a result, or has not been answered yet.
    Query {
        query: Text,
        finding: Text,
    },
    QueryFailed {
        query: Text,
        error: Text,
    },
}

impl Pause {
    /// When it ends by itself, if it does.
    pub fn until(&self) -> Option<UnixTime> {
        match self {
            Self::Object { until, .. } => *until,
            _ => None,
        }
    }
}

/// The text says why, who and until when. It follows "the pool is paused:".
impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object { name, holder, reason, until } => {
                write!(f, "{} (", reason.as_deref().unwrap_or("no reason was given"))?;
                holder.iter().try_for_each(|holder| write!(f, "by {holder}, "))?;
                match until.and_then(|until| Timestamp::from_second(until).ok()) {
                    Some(until) => write!(f, "until {until}, MaintenancePause {name})"),
                    None => write!(f, "until resumed, MaintenancePause {name})"),
                }
            }
            Self::Annotation(Some(reason)) => {
                write!(f, "{reason} (its annotation nodeward.io/paused)")
            }
            Self::Annotation(None) => f.write_str("it has the annotation nodeward.io/paused"),
            Self::Spec => f.write_str("its spec.paused is true"),
            Self::Query { query, finding } => {
                write!(f, "{finding} (pauseWhen {})", printable(query, 200))
            }
            Self::QueryFailed { query, error } => {
                write!(f, "{error} (pauseWhen {})", printable(query, 200))
            }
        }
    }
}

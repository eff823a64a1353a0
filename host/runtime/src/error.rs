//! Why a request failed, in words that say what to do about it.

use std::error::Error;
use std::time::Duration;

use serde::Deserialize;

const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct ApiError {
    /// Such as `list nodes`.
    pub(crate) action: String,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{message} (HTTP {code})")]
    Refused {
        code: u16,
        message: String,
        retry_after: Option<Duration>,
        /// Our credentials or our permissions were refused, and not what the request holds.
        is_access: bool,
    },
    #[error("the API server at {server} is unreachable: {detail}")]
    Unreachable { server: String, detail: String },
    #[error("the API server at {server} did not answer within {deadline:?}")]
    TimedOut { server: String, deadline: Duration },
    #[error("the API server has asked for fewer such requests (HTTP 429)")]
    Resting(Duration),
    #[error("this replica is no longer the leader")]
    NotLeader,
    #[error(
        "the API server accepts the write, but it does not show; a mutating admission webhook or policy may be undoing it"
    )]
    WithoutEffect,
    #[error("{0}")]
    Malformed(String),
}

impl ApiError {
    /// For a write that succeeds and changes nothing. `action` is such as `patch nodes a`.
    pub fn without_effect(action: String) -> Self {
        Self { action, cause: Cause::WithoutEffect }
    }

    pub fn code(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Whether the fault is in our way to the API server, and not in one request. A 403 counts only
    /// if a permission is missing: admission and a terminating namespace give 403 too.
    pub fn is_access(&self) -> bool {
        match self.cause {
            Cause::Refused { is_access, .. } => is_access,
            Cause::Unreachable { .. } | Cause::TimedOut { .. } => true,
            Cause::Resting(_) | Cause::NotLeader | Cause::WithoutEffect | Cause::Malformed(_) => {
                false
            }
        }
    }

    /// Whether the API server refused this one write, so that writes to other objects may succeed.
    /// A webhook that is down gives 500.
    pub(crate) fn is_about_object(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: ..429 | 500, is_access: false, .. })
    }

    /// It was not sent, because of a 429 to another request.
    pub fn was_held_back(&self) -> bool {
        matches!(self.cause, Cause::Resting(_))
    }

    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self.cause, Cause::TimedOut { .. } | Cause::Refused { code: 504, .. })
    }

    /// How long the API server asked us to stay away, within reason.
    pub fn asked_delay(&self) -> Duration {
        match self.cause {
            Cause::Refused { retry_after: Some(delay), .. } => delay.min(Duration::from_secs(60)),
            Cause::Resting(left) => left,
            _ => Duration::ZERO,
        }
    }
}

/// The body of an error reply, or of an error in a watch.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub code: u16,
    message: String,
    details: Details,
    /// The reply was not a Status, so it came from something in front of the API server.
    #[serde(skip)]
    is_plain: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    name: String,
}

impl Status {
    /// Proxies and the API server's own throttling answer in plain text.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let plain = || Self {
            message: String::from_utf8_lossy(body).into(),
            is_plain: true,
            ..Self::default()
        };
        Self { code, ..serde_json::from_slice(body).unwrap_or_else(|_| plain()) }
    }

    pub fn into_cause(self, group: &str, retry_after: Option<Duration>) -> Cause {
        let Self { code, message, details, is_plain } = self;
        // Every authorizer's refusal reads: User "NAME" cannot VERB resource "PLURAL" ...
        let lacks_permission =
            message.contains("forbidden: User \"") && message.contains("\" cannot ");
        let is_access = code == 401 || (code == 403 && (is_plain || lacks_permission));
        let message = message.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
        let message: String = message.take(MAX_MESSAGE_CHARS).collect();
        let message = match code {
            401 => format!("{message}: the API server does not accept our credentials"),
            404 if details.kind == "namespaces" => {
                format!("{message}; run: kubectl create namespace {}", details.name)
            }
            404 if details.name.is_empty() && group == nodeward_api::GROUP => {
                nodeward_api::HOW_TO_INSTALL.into()
            }
            _ => message,
        };
        Cause::Refused { code, message, retry_after, is_access }
    }
}

/// The outer layers of a transport error say only that a service failed.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_permission_is_a_fault_of_access() {
        let is_access = |body: &str| {
            let cause = Status::from_reply(403, body.as_bytes()).into_cause("", None);
            ApiError { action: String::new(), cause }.is_access()
        };
        let status = |message: &str| serde_json::json!({"message": message}).to_string();
        assert!(is_access("Forbidden by the gateway"));
        assert!(is_access(&status(
            r#"nodes "a" is forbidden: User "me" cannot patch resource "nodes" in API group """#
        )));
        for message in [
            r#"pods "a" is forbidden: unable to create new content in namespace b because it is being terminated"#,
            r#"admission webhook "a.example.com" denied the request: not today"#,
        ] {
            assert!(!is_access(&status(message)), "{message}");
        }
    }
}

//! Errors of API requests, with messages that tell the user what to do.

use std::error::Error;
use std::time::Duration;

use serde::Deserialize;

const MAX_MESSAGE_CHARS: usize = 600;

/// A failed request to the API server, with what was attempted and why it failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct ApiError {
    /// What was attempted, such as `list nodes`.
    pub(crate) action: String,
    pub(crate) cause: Cause,
}

/// The reason that a request failed.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    /// The API server, or a proxy in front of it, replied with an error.
    #[error("{message} (HTTP {code})")]
    Refused {
        code: u16,
        message: String,
        retry_after: Option<Duration>,
        /// Whether the request was refused for its credentials or permissions, and not for its
        /// content.
        is_access: bool,
    },
    #[error("the API server at {server} is unreachable: {detail}")]
    Unreachable { server: String, detail: String },
    #[error("the API server at {server} did not answer within {deadline:?}")]
    TimedOut { server: String, deadline: Duration },
    /// The request was not sent, because a 429 has paused such requests for this much longer.
    #[error("the API server has asked for fewer such requests (HTTP 429)")]
    Throttled(Duration),
    #[error("this replica is no longer the leader")]
    NotLeader,
    #[error(
        "the API server accepts the write, but it does not show; a mutating admission webhook or policy may be undoing it"
    )]
    WithoutEffect,
    /// The request could not be built, or the reply was not what was expected.
    #[error("{0}")]
    Malformed(String),
}

impl ApiError {
    /// Returns the error for a write that succeeds but changes nothing. `action` says what was
    /// attempted, such as `patch nodes a`.
    pub fn without_effect(action: String) -> Self {
        Self { action, cause: Cause::WithoutEffect }
    }

    /// Returns the HTTP status code, if the server replied with an error.
    pub fn code(&self) -> Option<u16> {
        match self.cause {
            Cause::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Returns whether the failure is one of connectivity, credentials or permissions, and so is
    /// not specific to this request. A 403 counts only if a permission is missing, because
    /// admission control and a terminating namespace also give 403.
    pub fn is_access(&self) -> bool {
        match self.cause {
            Cause::Refused { is_access, .. } => is_access,
            Cause::Unreachable { .. } | Cause::TimedOut { .. } => true,
            Cause::Throttled(_) | Cause::NotLeader | Cause::WithoutEffect | Cause::Malformed(_) => {
                false
            }
        }
    }

    /// Returns whether the API server refused only this write, so that writes to other objects may
    /// succeed. A 500 counts, because an admission webhook that is down causes one.
    pub(crate) fn is_about_object(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: ..429 | 500, is_access: false, .. })
    }

    /// Returns whether the request was never sent, because an earlier request got a 429.
    pub fn was_throttled(&self) -> bool {
        matches!(self.cause, Cause::Throttled(_))
    }

    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self.cause, Cause::TimedOut { .. } | Cause::Refused { code: 504, .. })
    }

    /// Returns how long the API server asked clients to wait before retrying, up to one minute.
    pub fn asked_delay(&self) -> Duration {
        match self.cause {
            Cause::Refused { retry_after: Some(delay), .. } => delay.min(Duration::from_secs(60)),
            Cause::Throttled(left) => left,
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
    /// Whether the reply was plain text and not a Status, as it is from a proxy in front of the API
    /// server.
    #[serde(skip)]
    is_plain: bool,
}

/// The object that a Status is about.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    name: String,
}

impl Status {
    /// Parses the body of an error reply. Proxies and the API server's own throttling answer in
    /// plain text, which then becomes the message.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let plain = || Self {
            message: String::from_utf8_lossy(body).into(),
            is_plain: true,
            ..Self::default()
        };
        Self { code, ..serde_json::from_slice(body).unwrap_or_else(|_| plain()) }
    }

    /// Converts the reply to a cause, and adds advice to common errors. `group` is the API group of
    /// the request, which shows whether a 404 means that nodeward's CRDs are missing.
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

/// Returns the message of the innermost error, because the outer layers of a transport error say
/// only that a service failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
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

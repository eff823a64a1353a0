//! What the jobs' flags share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches};
use nodeward_api::Mode;
use nodeward_model::names::is_dns_subdomain;
use nodeward_runtime::text_file::TextFileError;

/// Says which program takes the flags. Some flags make sense for only one of the two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Controller,
    /// `plan`, `explain` and the commands that run a policy.
    Command,
}

/// All that a job is configured from.
pub struct Settings<'a, F> {
    pub usage: Usage,
    pub args: &'a ArgMatches,
    /// A command says what a controller that enforces would do, so its mode is `Enforce`.
    pub mode: Mode,
    /// The controller's namespace.
    pub namespace: &'a str,
    /// The values of the flags that are not given. For a command, they are those of the test case
    /// or of the running controller.
    pub base: F,
}

/// A mistake in the flags that clap cannot see.
#[derive(Debug, thiserror::Error)]
pub enum FlagError {
    /// A value is wrong, or two contradict each other. The text names the flags.
    #[error("{0}")]
    Invalid(String),
    #[error("{flag} {}", path.display())]
    Unreadable { flag: &'static str, path: PathBuf, source: TextFileError },
}

impl FlagError {
    pub fn invalid(why: impl ToString) -> Self {
        Self::Invalid(why.to_string())
    }
}

impl<F> Settings<'_, F> {
    /// Returns a group of flags that has been added to the command line.
    pub fn parse<A: FromArgMatches>(&self) -> Result<A, FlagError> {
        A::from_arg_matches(self.args).map_err(FlagError::invalid)
    }
}

/// Parses a flag whose value is the name of a Kubernetes object.
pub fn object_name(text: &str) -> Result<String, &'static str> {
    is_dns_subdomain(text)
        .then(|| text.into())
        .ok_or("give a Kubernetes name, of lower-case letters, digits, - and ., such as my-name")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok());
    let sensible = Duration::from_millis(1)..=Duration::from_secs(7 * 24 * 3600);
    duration
        .filter(|duration| sensible.contains(duration))
        .ok_or("give a duration such as 500ms, 15s or 2m, up to 168h")
}

//! Records what a command has done to each node, so that the results can be printed even if the
//! command is interrupted.

use std::time::Duration;

use anyhow::{Result, anyhow};
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::ApiError;
use serde::Serialize;

use crate::server;

/// The result of a write that has not been sent.
const NOT_DONE: &str = "NotDone";

/// What a command did about one node, or about one of its requests.
#[derive(Serialize)]
pub(super) struct Outcome {
    pub node: String,
    pub request: Option<String>,
    /// How the command ended for this node, as one CamelCase word such as `Requested` or `Failed`.
    pub result: String,
    pub message: String,
}

/// The output of `drain`, `release` and `retry`.
#[derive(Serialize)]
struct Outcomes {
    nodes: Vec<Outcome>,
}

impl Outcome {
    pub fn new(node: &str, request: Option<&str>, result: &str, message: impl ToString) -> Self {
        Self {
            node: node.into(),
            request: request.map(Into::into),
            result: result.into(),
            message: message.to_string(),
        }
    }

    /// Returns the initial outcome of a write that has not been sent yet.
    pub fn not_done(node: &str, request: Option<&str>) -> Self {
        Self::new(node, request, NOT_DONE, "the command stopped before it got this far")
    }

    pub fn set(&mut self, result: &str, message: impl ToString) {
        (self.result, self.message) = (result.into(), message.to_string());
    }

    /// Sends a write. The outcome becomes `Unknown`, or `Failed` if the API server clearly refuses
    /// the write. After a success, the caller sets the final result.
    pub async fn attempt(
        &mut self,
        write: impl Future<Output = Result<(), ApiError>>,
    ) -> Result<(), ApiError> {
        self.set("Unknown", "the API server did not say whether the write landed");
        write.await.inspect_err(|error| {
            if matches!(error.code(), Some(..500)) {
                self.set("Failed", error);
            }
        })
    }
}

/// Runs the work, and abandons it with an error at Ctrl-C, SIGTERM or the timeout.
pub(crate) async fn unless_stopped(
    timeout: Option<Duration>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let stopped = server::stop_signal()?;
    let limit = timeout.unwrap_or_default();
    tokio::select! {
        result = work => result,
        () = stopped => Err(anyhow!("interrupted")),
        () = tokio::time::sleep(limit), if timeout.is_some() => Err(anyhow!("timed out after {limit:?}")),
    }
}

/// Prints the outcomes in the order of their nodes, and then returns the result of the work.
pub(super) fn report(output: &Output, mut nodes: Vec<Outcome>, ended: Result<()>) -> Result<()> {
    if nodes.is_empty() && ended.is_err() {
        return ended;
    }
    nodes.sort_by(|a, b| a.node.cmp(&b.node));
    let (total, left) = (nodes.len(), nodes.iter().filter(|it| it.result == NOT_DONE).count());
    output.print(&Outcomes { nodes }, |Outcomes { nodes }| {
        let rows = nodes.iter().map(|Outcome { node, request, result, message }| {
            let request = request.clone().unwrap_or_else(|| "-".into());
            [node.clone(), request, result.clone(), message.clone()]
        });
        vec![output::table(["NODE", "REQUEST", "RESULT", "MESSAGE"], rows)]
    })?;
    ended.map_err(|error| match left {
        0 => error,
        _ => anyhow!("{error:#}; {left} of {total} not done, so run the command again"),
    })
}

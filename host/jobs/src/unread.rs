//! The objects that a job leaves unread, in whole or in part, although they are of a project that it
//! replaces. `plan` and `status` name each one.

use serde_json::Value;

/// A kind that has such objects. `F` is the job's flags.
pub struct Unread<F> {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// Returns a sentence for each thing about the object that has no effect. It is also given the
    /// controller's namespace.
    pub why: fn(&Value, &F, &str) -> Vec<String>,
}

/// Says so if the object is outside the one namespace that is read. `flag` sets that namespace.
pub(crate) fn outside(object: &Value, namespace: &str, flag: &str) -> Vec<String> {
    let found =
        object["metadata"]["namespace"].as_str().filter(|it| !it.is_empty() && *it != namespace);
    Vec::from_iter(
        found.map(|it| {
            format!("it is in the namespace {it}, and only {namespace} is read; see {flag}")
        }),
    )
}

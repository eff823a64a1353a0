//! Helpers with which jobs build their Events and conditions.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::Node;
use nodeward_model::node::Uid;
use nodeward_model::text::counted;

use crate::{ConditionDetail, Notice, ObjectRef};

/// Returns a notice about a Node.
pub fn about_node(
    name: &str,
    uid: &Uid,
    reason: impl Into<Cow<'static, str>>,
    message: String,
) -> Notice {
    Notice {
        object: ObjectRef::new::<Node>(None, name, &uid.to_string()),
        reason: reason.into(),
        message,
    }
}

/// Summarizes problems for a condition, by counting them and quoting the first. Returns None if
/// there are none.
pub fn summarize_problems(faults: &[Notice]) -> Option<ConditionDetail> {
    let Notice { object, reason, message } = faults.first()?;
    let count = counted(faults.len(), "problem");
    Some(ConditionDetail::new(
        reason.clone(),
        format!("{count}; {} {}: {message}", object.kind, object.name),
    ))
}

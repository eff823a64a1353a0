//! The Events that an ordinary drain leaves on its Node.

use nodeward_model::text::{counted, joined};
use nodeward_runtime::Notice;
use nodeward_runtime::notices::about_node;

use super::input::Objects;
use super::planner::{EndedTrip, Outcome, Plan, Trip};

/// Each message has the trip's id, since an Event is named after its message.
pub(super) fn announcements(objects: &Objects, plan: &Plan) -> Vec<Notice> {
    let mut notices = Vec::new();
    for slot in &plan.ledger.slots {
        let Trip { id, askers, cordoned, drained, evicted, .. } = &slot.trip;
        let mut announce = |reason, what: String| {
            notices.push(about_node(&slot.node, &slot.uid, reason, format!("{what} (trip {id})")));
        };
        if let (Some(_), Some(first)) = (cordoned, askers.first()) {
            let who =
                joined([&first.requestor, &first.reason].into_iter().filter(|it| !it.is_empty()));
            announce("Cordoned", format!("Taken out of service in pool {}, for {who}", slot.pool));
        }
        if drained.is_some() {
            announce("Drained", format!("Drained, with {} evicted", counted(evicted.count, "pod")));
        }
    }
    for EndedTrip { node, outcome, trip, .. } in &plan.ledger.ended {
        let what = match outcome {
            Outcome::Returned => "Back in service",
            Outcome::Cancelled => "Back in service, since nobody wants it drained any more",
            Outcome::Yielded => "Back in service, since it could not be drained",
            Outcome::Abandoned => "Released by force",
            Outcome::NodeDeleted => continue,
        };
        let message = format!("{what} (trip {})", trip.id);
        notices.extend(objects.node(node).map(|it| about_node(node, &it.uid, "Released", message)));
    }
    notices
}

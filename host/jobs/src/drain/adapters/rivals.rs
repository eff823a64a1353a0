//! Finds out whether a tool's own drainer is still active. Two drainers would undo each other's work.

use k8s_openapi::api::coordination::v1::Lease;
use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_runtime::objects::Wire;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{Notice, ObjectRef};
use serde::Deserialize;

use super::metadata::Metadata;
use crate::drain::planner::Tool;

pub(super) const REASON: &str = "OtherDrainerActive";

/// A drainer counts as active for this long after its last sign of life. That allows for a restart,
/// and for clocks that differ.
const QUIET_SECONDS: i64 = 60;

/// A tool's own drainer.
#[derive(Debug)]
pub(super) struct Rival {
    pub notice: Notice,
    /// When it stops counting as active, unless it is seen again.
    pub until: UnixTime,
}

/// The Lease with which a drainer elects its leader.
#[derive(Debug, PartialEq)]
pub(super) struct DrainerLease {
    object: ObjectRef,
    /// None if it has no holder.
    renewed: Option<UnixTime>,
}

impl Object for DrainerLease {
    type Kind = Lease;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            holder_identity: String,
            renew_time: Option<jiff::Timestamp>,
        }
        |json| {
            let Wire::<Spec> { metadata, spec } = Wire::read(json);
            let renewed = spec.renew_time.filter(|_| !spec.holder_identity.is_empty());
            Self {
                object: ObjectRef::new::<Lease>(
                    Some(&metadata.namespace),
                    &metadata.name,
                    &metadata.uid,
                ),
                renewed: renewed.map(|time| time.as_second()),
            }
        }
    }
}

/// Lists a drainer's Leases, in whichever namespace it is installed. The SR-IOV operator keeps running,
/// so its Lease shows nothing.
pub(super) async fn leases<S: Source>(
    source: &S,
    tool: Tool,
) -> Result<List<DrainerLease>, S::Error> {
    let name = match tool {
        Tool::Nvidia => "a9620a8f.nvidia.com",
        Tool::Medik8s => "135b1886.medik8s.io",
        Tool::SriovOperator => return Ok(List::default()),
    };
    source.list(DrainerLease::all().with_field("metadata.name", name)).await
}

impl Rival {
    /// A drainer shows itself by its Lease or, if it elects no leader, by its writes to the objects.
    pub fn find<'a>(
        tool: Tool,
        leases: &List<DrainerLease>,
        objects: impl Iterator<Item = &'a Metadata>,
        now: UnixTime,
    ) -> Option<Self> {
        let by_lease = leases
            .iter()
            .filter_map(|it| Some((&it.object, "it renews this Lease".into(), it.renewed?)));
        let by_write = objects.filter_map(|it| {
            let (manager, time) = it.foreign_write.as_ref()?;
            Some((&it.object, format!("{manager:?} has just answered this object"), *time))
        });
        let (object, sign, seen): (_, String, _) =
            by_lease.chain(by_write).find(|(.., seen)| now < seen + QUIET_SECONDS)?;
        let message = format!(
            "{tool}'s own drainer is active, since {sign}; nodeward leaves the tool's objects alone until that has been stopped for a minute"
        );
        let notice = Notice { object: object.clone(), reason: REASON.into(), message };
        Some(Self { notice, until: seen + QUIET_SECONDS })
    }
}

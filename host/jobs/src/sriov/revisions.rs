//! ControllerRevisions: there is one for each revision in use, and for the last few others.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use kube::api::ObjectMeta;
use nodeward_runtime::{ApiError, Client, Collection};
use serde_json::json;

use super::input::Objects;
use super::planner::{Ledger, View};

const LABEL: &str = "nodeward.io/revision-of";
const KEPT_UNUSED: usize = 5;

pub(super) fn collection(namespace: &str) -> Collection {
    Collection::in_namespace::<ControllerRevision>(namespace).labelled(&format!("{LABEL}=sriov"))
}

/// One write that is due.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum RevisionWrite {
    Create(Box<ControllerRevision>),
    Delete { name: String, uid: String },
}

pub(super) fn in_use<'a>(view: &'a View, ledger: &'a Ledger) -> BTreeSet<&'a String> {
    let given = view.states.values().map(|state| &state.desired.configuration.revision);
    given.chain(ledger.current.values()).chain([&ledger.target]).collect()
}

pub(super) fn revision_writes(
    objects: &Objects,
    view: &View,
    in_use: &BTreeSet<&String>,
) -> Vec<RevisionWrite> {
    let is_missing = |name: &&&String| objects.revisions.iter().all(|it| it.name != ***name);
    let missing = in_use.iter().filter(is_missing).filter_map(|name| view.revisions.get(*name));
    let next = objects.revisions.iter().map(|it| it.number).max().unwrap_or(0).saturating_add(1);
    let created = missing.map(|revision| {
        let metadata = ObjectMeta {
            name: Some(revision.name.clone()),
            labels: Some([(LABEL.into(), "sriov".into())].into()),
            ..ObjectMeta::default()
        };
        let data = Some(RawExtension(json!({"policies": revision.policies})));
        RevisionWrite::Create(ControllerRevision { metadata, data, revision: next }.into())
    });

    let mut unused: Vec<_> =
        objects.revisions.iter().filter(|it| !in_use.contains(&it.name)).collect();
    unused.sort_by_key(|it| std::cmp::Reverse(it.number));
    let deleted = unused
        .into_iter()
        .skip(KEPT_UNUSED)
        .map(|it| RevisionWrite::Delete { name: it.name.clone(), uid: it.uid.clone() });
    created.chain(deleted).collect()
}

impl RevisionWrite {
    pub async fn send(self, client: Client, namespace: String) -> Result<(), ApiError> {
        let all = Collection::in_namespace::<ControllerRevision>(&namespace);
        match self {
            Self::Create(mut revision) => client.put(&all, &mut *revision).await,
            Self::Delete { name, uid } => client.delete(&all, &name, &uid).await,
        }
    }
}

//! Returns a policy to the version before, by rewriting its last good record. Every replica follows
//! that record, so a rollback needs no leader and outlasts a failover.

use k8s_openapi::api::core::v1::ConfigMap;

use crate::last_good::{Record, Refusal};
use crate::{LastGood, PolicyMode, StoredPolicy, Version};

/// The error that the policy's status shows meanwhile.
const ROLLED_BACK: &str =
    "it was rolled back with `nodeward rollback`; a change to the ConfigMap's data ends that";

/// What `nodeward rollback` does for one policy.
pub struct Rollback<'a> {
    /// The digest of the version that decides now.
    pub from: String,
    /// The version that is to decide.
    pub to: &'a Version,
    /// The record to write, or None if the policy has been rolled back already.
    pub record: Option<ConfigMap>,
}

/// Why a policy cannot be rolled back.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RollbackError {
    #[error("its mode is {}, so the version in its ConfigMap decides nothing", .0.name())]
    NotEnforced(PolicyMode),
    #[error("no version of it has decided yet")]
    NeverRan,
    #[error("no version is known to have decided before this one; to stop it, set its mode to off")]
    NoPrevious,
}

impl<'a> StoredPolicy<'a> {
    /// Plans the return from the version in the ConfigMap to the one that decided before it. If the
    /// ConfigMap's version has not taken over, that is the one which decides now.
    pub fn rollback(&self, hook: &str) -> Result<Rollback<'a>, RollbackError> {
        if self.mode() != PolicyMode::Enforce {
            return Err(RollbackError::NotEnforced(self.mode()));
        }
        let (Some(object), Some(record), Some(running)) =
            (self.object, self.record, self.recorded_version())
        else {
            return Err(RollbackError::NeverRan);
        };
        let from = running.digest();
        if record.refusal_of(object).is_some_and(|it| it.why == ROLLED_BACK) {
            return Ok(Rollback { from, to: running, record: None });
        }
        // Only the controller can read a file, so that is taken to hold the module that runs.
        let digest = object.version.as_ref().map_or(String::new(), |wanted| {
            Version {
                module_id: wanted.module_id.clone().or(running.module_id.clone()),
                ..wanted.clone()
            }
            .digest()
        });
        let to = match digest == from {
            true => self
                .previous_version()
                .filter(|it| it.digest() != from)
                .ok_or(RollbackError::NoPrevious)?,
            false => running,
        };
        let refusal = Refusal {
            digest,
            config_map_version: object.resource_version.clone(),
            contents: object.version.as_ref().ok().map(Version::digest),
            why: ROLLED_BACK.into(),
        };
        let version = Some(to.clone());
        let encoded =
            LastGood::encode(Record::LastGood, object, hook, Some(&version), Some(&refusal), self);
        Ok(Rollback { from, to, record: Some(encoded.record) })
    }
}

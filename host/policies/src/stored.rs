//! Which policies a hook has, and which version of each is to decide. The controller and the
//! commands both use these rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_api::HOOK_LABEL;
use nodeward_model::policy::Hook;
use nodeward_model::text::Text;
use nodeward_sandbox::Guest;

use crate::last_good::{LastGoodVersion, Record};
use crate::{LastGood, PolicyMode, PolicyObject, PolicyState, Version, VersionError};

/// A hook's default policy, if it has one. It exists even if no ConfigMap has its name.
#[derive(Clone, Debug, Default)]
pub struct DefaultPolicy {
    pub name: Option<Text>,
    /// The version that runs if no ConfigMap has that name. With none, decisions wait: they never
    /// fall back.
    pub built_in: Option<Version>,
    /// Whether the job is degraded when this policy is off or only in shadow.
    pub is_required: bool,
}

/// One policy's ConfigMap, last good record and built-in default, any of which may be missing.
#[derive(Clone, Copy, Default)]
pub struct StoredPolicy<'a> {
    pub object: Option<&'a PolicyObject>,
    pub record: Option<&'a LastGood>,
    /// The record of the version before the last good one.
    pub previous: Option<&'a LastGood>,
    pub built_in: Option<&'a Version>,
}

impl DefaultPolicy {
    /// Returns a default policy that is the built-in of this name, with these settings in JSON.
    pub fn built_in(name: &str, settings: &str) -> Result<Self, VersionError> {
        Ok(Self {
            name: Some(name.into()),
            built_in: Some(Version::built_in(name, settings)?),
            is_required: false,
        })
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    /// Returns the hook's policies by name. A policy stays with its hook when its label is changed,
    /// as after any other bad edit.
    pub fn stored_policies<'a, H: Hook>(
        &'a self,
        objects: &'a [Arc<PolicyObject>],
        records: &'a [Arc<LastGood>],
    ) -> BTreeMap<&'a str, StoredPolicy<'a>> {
        let default = StoredPolicy { built_in: self.built_in.as_ref(), ..StoredPolicy::default() };
        let mut stored_policies = BTreeMap::from_iter(self.name.as_deref().zip(Some(default)));
        for object in objects {
            let StoredPolicy { record, previous, .. } = StoredPolicy::new(object, H::NAME, records);
            let is_named = self.is_named(&object.name) && self.built_in.is_none();
            if object.hook == H::NAME
                || is_named
                || record.is_some_and(|record| record.version_for(object).is_some())
            {
                let stored = stored_policies.entry(&object.name).or_default();
                *stored = StoredPolicy { object: Some(object), record, previous, ..*stored };
            }
        }
        stored_policies
    }
}

impl<'a> StoredPolicy<'a> {
    /// Finds the records of a policy's ConfigMap.
    pub fn new(object: &'a PolicyObject, hook: &str, records: &'a [Arc<LastGood>]) -> Self {
        let find = |which| {
            records.iter().map(Arc::as_ref).find(|it| it.is_named_for(which, &object.name, hook))
        };
        Self {
            object: Some(object),
            record: find(Record::LastGood),
            previous: find(Record::Previous),
            built_in: None,
        }
    }

    /// Returns the version that decided before the last good one did, if that is known.
    pub(crate) fn previous_version(&self) -> Option<&'a Version> {
        self.previous?.version_for(self.object?)?.as_ref()
    }

    pub fn mode(&self) -> PolicyMode {
        self.object.map_or(PolicyMode::Enforce, |object| object.mode)
    }

    /// Returns what the last good record holds, if there is one for this very ConfigMap.
    pub fn last_good(&self) -> Option<&'a LastGoodVersion> {
        self.record?.version_for(self.object?)
    }

    /// Returns the version in the last good record, unless there is none or the policy was off.
    pub(crate) fn recorded_version(&self) -> Option<&'a Version> {
        self.last_good()?.as_ref()
    }

    /// Returns the version that is to decide, given what was last good. Only `off` stops one.
    pub fn active_version<'b>(&self, last_good: Option<&'b LastGoodVersion>) -> Option<&'b Version>
    where
        'a: 'b,
    {
        match (self.mode(), last_good) {
            _ if self.object.is_none() => self.built_in,
            (PolicyMode::Off, _) | (PolicyMode::Enforce, None) => None,
            (PolicyMode::Shadow, None) => self.built_in,
            (_, Some(last_good)) => last_good.as_ref(),
        }
    }

    /// Returns the state of a policy that has no active version, unless its ConfigMap asks for one.
    pub fn idle<H: Guest>(&self, name: &str, namespace: &str) -> Option<PolicyState<H>> {
        match self.mode() {
            PolicyMode::Off => Some(PolicyState::Off),
            PolicyMode::Shadow => Some(PolicyState::Shadow),
            PolicyMode::Enforce if self.object.is_some() => None,
            PolicyMode::Enforce => Some(PolicyState::not_loaded(
                name,
                format!(
                    "there is no ConfigMap {namespace}/{name} with the label {HOOK_LABEL}={}",
                    H::NAME
                ),
            )),
        }
    }
}

//! The state of one policy's swap, and its translation into HostStatus and Events.

use std::sync::Arc;

use nodeward_api::{Comparison, HoldStatus, PolicyStatus, ShadowStatus};
use nodeward_model::brake::Hold;
use nodeward_runtime::brake::{self, hold_status};
use nodeward_runtime::{ConditionDetail, Report};
use nodeward_sandbox::{Guest, Loaded};

use super::step::{Active, Candidate, Outcome, SwapState};
use crate::aggregator::PolicyReport;
use crate::stored::StoredPolicy;
use crate::{NotReady, PolicyMode, PolicyState};

/// The limit on the unknown keys that are reported, since each is an Event.
const MAX_UNKNOWN_KEYS: usize = 8;

/// The state of one policy after a reconcile, from which its status and Events are made.
pub(crate) struct SwapStatus<H: Guest> {
    pub state: PolicyState<H>,
    /// The digest of the version that decides.
    pub active_digest: Option<String>,
    /// Whether this replica swapped that version in. One that merely found it announces no swap.
    pub was_swapped_here: bool,
    /// The digest of the version in shadow, and its comparison once there is one.
    pub shadow: Option<(String, Option<Comparison>)>,
    pub wanted: Wanted,
    pub holds: Vec<HoldStatus>,
}

/// The version that the ConfigMap asks for, and why it is not ready.
pub(crate) struct Wanted {
    pub digest: Option<String>,
    pub not_ready: Option<NotReady>,
}

/// How the hook's job uses a policy, which determines what is worth a warning.
#[derive(Clone, Copy)]
pub(crate) struct Usage<'a> {
    pub name: &'a str,
    /// Whether the job cannot decide without it.
    pub is_required: bool,
    /// Whether it is enforced although no flag or pool names it.
    pub is_unused: bool,
}

impl<H: Guest> SwapStatus<H> {
    /// Sums up a step. `idle` is the policy's state if it is meant to have no active version.
    pub(super) fn new(
        name: &str,
        swap: &SwapState,
        outcome: Outcome<Arc<Loaded<H>>>,
        idle: Option<PolicyState<H>>,
        comparison: Option<Comparison>,
    ) -> Self {
        let not_ready = match outcome.candidate {
            Candidate::Blocked(not_ready) => Some(not_ready),
            _ => outcome.write_error,
        };
        let state = match (outcome.active, idle, &not_ready) {
            (Active::Ready(loaded), ..) => PolicyState::Started(Ok(loaded)),
            (Active::Failed(not_ready), ..) => PolicyState::not_loaded(name, not_ready),
            (Active::Absent, Some(idle), _) => idle,
            (Active::Absent, None, Some(not_ready)) if !not_ready.is_pending() => {
                PolicyState::not_loaded(name, not_ready)
            }
            (Active::Absent | Active::Starting, ..) => PolicyState::Starting,
        };
        Self {
            state,
            was_swapped_here: outcome.active_digest.is_some()
                && outcome.active_digest == swap.promoted,
            active_digest: outcome.active_digest,
            shadow: swap.shadow.as_ref().map(|version| (version.digest(), comparison)),
            wanted: Wanted { digest: outcome.candidate_digest, not_ready },
            holds: Vec::new(),
        }
    }

    /// Keeps the policy from deciding.
    pub fn hold(&mut self, hold: Hold) {
        self.state = PolicyState::held(&hold);
        self.holds.push(hold_status(&hold));
    }

    /// Whether the swap has got as far as it will without help. Until then its status is debounced.
    pub fn is_settled(&self, stored: StoredPolicy) -> bool {
        self.phase(stored) != PolicyStatus::LOADING
            && !matches!(self.state, PolicyState::Starting)
            && !matches!(self.wanted.not_ready, Some(NotReady::Listing { .. }))
    }

    /// Builds the policy's status, conditions and Events.
    pub fn report(&self, stored: StoredPolicy, usage: Usage) -> PolicyReport {
        let (status, degraded) = (
            self.status(stored, usage),
            brake::finding(&self.holds).or_else(|| self.degraded(usage)),
        );
        // A shadow has yet to be compared on every standby, and after every failover.
        let is_loading = matches!(self.state, PolicyState::Starting)
            || (status.phase == PolicyStatus::LOADING && self.shadow.is_none());
        let progressing = is_loading
            .then(|| ConditionDetail::new("Loading", format!("loading policy {}", usage.name)));
        let notices = |findings: Vec<ConditionDetail>| match stored.object {
            Some(object) => findings.into_iter().map(|it| object.notice(it)).collect(),
            None => Vec::new(),
        };
        let mut warnings = self.warnings(stored, usage);
        if let Some(finding) = degraded.as_ref().filter(|it| it.reason != "NotSynced") {
            warnings.insert(0, finding.clone());
        }
        PolicyReport {
            warnings: notices(warnings),
            events: notices(self.events()),
            report: Report {
                degraded,
                progressing,
                is_tentative: is_loading,
                ..Report::healthy([status])
            },
        }
    }

    /// Returns the digest that the status shows as running, which is the shadow's if there is one.
    fn running(&self) -> Option<&String> {
        self.shadow.as_ref().map(|(digest, _)| digest).or(self.active_digest.as_ref())
    }

    fn phase(&self, stored: StoredPolicy) -> &'static str {
        match &self.wanted.not_ready {
            _ if stored.mode() == PolicyMode::Off => PolicyStatus::OFF,
            _ if !self.holds.is_empty() => PolicyStatus::WAITING,
            _ if stored.object.is_none() && stored.built_in.is_none() => PolicyStatus::WAITING,
            Some(NotReady::Refused(_)) => PolicyStatus::REFUSED,
            Some(NotReady::Waiting(_) | NotReady::Listing { has_failed: true, .. }) => {
                PolicyStatus::WAITING
            }
            Some(NotReady::Listing { .. }) => PolicyStatus::LOADING,
            None if matches!(self.shadow, Some((_, None))) => PolicyStatus::LOADING,
            None if self.running().is_some() && self.running() == self.wanted.digest.as_ref() => {
                PolicyStatus::RUNNING
            }
            None => PolicyStatus::LOADING,
        }
    }

    fn status(&self, stored: StoredPolicy, usage: Usage) -> PolicyStatus {
        let error = match (&self.wanted.not_ready, &self.state) {
            (Some(not_ready), _) => not_ready.to_string(),
            (None, PolicyState::Started(Err(why))) => why.clone(),
            (None, _) => String::new(),
        };
        let shadow = self.shadow.clone().and_then(|(_, comparison)| comparison);
        PolicyStatus {
            name: usage.name.into(),
            hook: H::NAME.into(),
            mode: stored.mode().name().into(),
            phase: self.phase(stored).into(),
            wanted: self.wanted.digest.clone().unwrap_or_default(),
            running: self.running().cloned().unwrap_or_default(),
            error,
            config_map_version: stored.object.map(|object| object.resource_version.clone()),
            holds: self.holds.clone(),
            unused: usage.is_unused,
            shadow: shadow.map(|comparison| ShadowStatus {
                enforcing: self.active_digest.clone().unwrap_or_default(),
                comparison,
            }),
        }
    }

    /// Returns the reason for the Degraded condition, apart from holds.
    fn degraded(&self, Usage { name, is_required, .. }: Usage) -> Option<ConditionDetail> {
        let new = self
            .wanted
            .digest
            .as_ref()
            .map_or("the new version".into(), |digest| format!("version {digest}"));
        let old = self
            .running()
            .filter(|digest| !new.ends_with(&**digest))
            .map(|digest| format!(", and {digest} still runs"))
            .unwrap_or_default();
        let (reason, message) = match (&self.state, &self.wanted.not_ready) {
            (_, Some(NotReady::Listing { why, .. })) => {
                ("NotSynced", format!("policy {name} is {why}"))
            }
            (PolicyState::Started(Err(why)), _) => ("PolicyNotLoaded", why.clone()),
            (PolicyState::Off | PolicyState::Shadow, _) if is_required => {
                ("PolicyNotLoaded", self.state.running(name).err()?)
            }
            (_, Some(NotReady::Refused(why))) => {
                ("PolicyRejected", format!("{new} of policy {name} is refused{old}: {why}"))
            }
            (_, Some(NotReady::Waiting(why))) => {
                ("PolicyDelayed", format!("{new} of policy {name} has to wait{old}: {why}"))
            }
            (_, None) => return None,
        };
        Some(ConditionDetail::new(reason, message))
    }

    /// Returns the warnings that do not make the policy degraded.
    fn warnings(&self, stored: StoredPolicy, usage: Usage) -> Vec<ConditionDetail> {
        let unknown =
            stored.object.iter().flat_map(|object| &object.unknown_keys).take(MAX_UNKNOWN_KEYS);
        let mut warnings: Vec<_> = unknown
            .map(|key| {
                ConditionDetail::new("UnknownKey", format!("the key {key} means nothing here"))
            })
            .collect();
        if let Ok(loaded) = self.state.running(usage.name) {
            warnings.extend(
                loaded
                    .warnings()
                    .iter()
                    .map(|warning| ConditionDetail::new("PolicyWarning", warning)),
            );
        }
        let why = "nothing names this policy: a cidr policy is named by --cidr-policy, and a drain-order or node-health policy by a MaintenancePool";
        warnings.extend(usage.is_unused.then(|| ConditionDetail::new("PolicyUnused", why)));
        warnings
    }

    /// Returns the Events for a swap, and for a difference in shadow.
    fn events(&self) -> Vec<ConditionDetail> {
        let mut events = Vec::new();
        if let Some(digest) = &self.active_digest
            && self.was_swapped_here
        {
            events.push(ConditionDetail::new(
                "PolicySwapped",
                format!("version {digest} has taken over"),
            ));
        }
        // The status shows only the current differences, so an Event keeps a record of one that
        // passes.
        if let Some((digest, Some(comparison))) = &self.shadow
            && let Some(it) = comparison.examples.first()
        {
            let message = format!(
                "on {}, shadow {digest} says {:?} in place of {:?}",
                it.subject, it.candidate, it.running
            );
            events.push(ConditionDetail::new("ShadowDiffers", message));
        }
        events
    }
}

//! The state of one policy's swap, and its translation into HostStatus and Events.

use std::sync::Arc;

use nodeward_api::{Comparison, HoldStatus, PolicyStatus, Section, ShadowStatus};
use nodeward_model::brake::Hold;
use nodeward_runtime::brake::{self, hold_status};
use nodeward_runtime::{Finding, Report};
use nodeward_sandbox::{Guest, Loaded};

use super::step::{Active, Candidate, Outcome, SwapState};
use crate::aggregator::Entry;
use crate::stored::StoredPolicy;
use crate::{PolicyMode, PolicyState, Setback};

/// Each is an Event.
const MAX_UNKNOWN_KEYS: usize = 8;

pub(crate) struct SwapStatus<H: Guest> {
    pub state: PolicyState<H>,
    /// The digest of the version that decides.
    pub deciding: Option<String>,
    /// This replica swapped that version in, and did not merely find it.
    pub is_fresh: bool,
    /// The digest of the version in shadow, and its comparison once there is one.
    pub shadow: Option<(String, Option<Comparison>)>,
    pub wanted: Wanted,
    pub holds: Vec<HoldStatus>,
}

/// The version that is asked for.

pub(crate) struct Wanted {
    pub digest: Option<String>,
    pub setback: Option<Setback>,
}

/// What others want of the policy.
#[derive(Clone, Copy)]
pub(crate) struct Usage<'a> {
    pub name: &'a str,
    pub is_required: bool,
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
        let setback = match outcome.candidate {
            Candidate::Blocked(setback) => Some(setback),
            _ => outcome.write_error,
        };
        let state = match (outcome.active, idle, &setback) {
            (Active::Ready(loaded), ..) => PolicyState::Started(Ok(loaded)),
            (Active::Failed(setback), ..) => PolicyState::not_loaded(name, setback),
            (Active::Absent, Some(idle), _) => idle,
            (Active::Absent, None, Some(setback)) if !setback.is_pending() => {
                PolicyState::not_loaded(name, setback)
            }
            (Active::Absent | Active::Starting, ..) => PolicyState::Starting,
        };
        Self {
            state,
            is_fresh: outcome.active_digest.is_some() && outcome.active_digest == swap.promoted,
            deciding: outcome.active_digest,
            shadow: swap.shadow.as_ref().map(|version| (version.digest(), comparison)),
            wanted: Wanted { digest: outcome.candidate_digest, setback },
            holds: Vec::new(),
        }
    }

    /// Keeps the policy from deciding.
    pub fn hold(&mut self, hold: Hold) {
        self.state = PolicyState::held(&hold);
        self.holds.push(hold_status(&hold));
    }

    /// Whether it has got as far as it will without help. Until then it is reported only if that lasts.
    pub fn is_settled(&self, stored: StoredPolicy) -> bool {
        self.phase(stored) != PolicyStatus::LOADING
            && !matches!(self.state, PolicyState::Starting)
            && !matches!(self.wanted.setback, Some(Setback::Listing { .. }))
    }

    pub fn entry(&self, stored: StoredPolicy, usage: Usage) -> Entry {
        let (status, degraded) =
            (self.status(stored, usage), brake::finding(&self.holds).or_else(|| self.check(usage)));
        // A shadow has yet to be compared on every standby, and after every failover.
        let is_loading = matches!(self.state, PolicyState::Starting)
            || (status.phase == PolicyStatus::LOADING && self.shadow.is_none());
        let progressing =
            is_loading.then(|| Finding::new("Loading", format!("loading policy {}", usage.name)));
        let notices = |findings: Vec<Finding>| {
            stored.object.map(|object| findings.into_iter().map(|it| object.notice(it)).collect())
        };
        let lasting = degraded.as_ref().filter(|it| it.reason != "NotSynced").cloned();
        Entry {
            warnings: notices(lasting.into_iter().chain(self.remarks(stored, usage)).collect())
                .unwrap_or_default(),
            news: notices(self.news()).unwrap_or_default(),
            report: Report {
                degraded,
                progressing,
                is_tentative: is_loading,
                ..Report::healthy(Section::Policies(vec![status]))
            },
        }
    }

    fn running(&self) -> Option<&String> {
        self.shadow.as_ref().map(|(digest, _)| digest).or(self.deciding.as_ref())
    }

    fn phase(&self, stored: StoredPolicy) -> &'static str {
        match &self.wanted.setback {
            _ if stored.mode() == PolicyMode::Off => PolicyStatus::OFF,
            _ if !self.holds.is_empty() => PolicyStatus::WAITING,
            _ if stored.object.is_none() && stored.built_in.is_none() => PolicyStatus::WAITING,
            Some(Setback::Refused(_)) => PolicyStatus::REFUSED,
            Some(Setback::Waiting(_) | Setback::Listing { has_failed: true, .. }) => {
                PolicyStatus::WAITING
            }
            Some(Setback::Listing { .. }) => PolicyStatus::LOADING,
            None if matches!(self.shadow, Some((_, None))) => PolicyStatus::LOADING,
            None if self.running().is_some() && self.running() == self.wanted.digest.as_ref() => {
                PolicyStatus::RUNNING
            }
            None => PolicyStatus::LOADING,
        }
    }

    fn status(&self, stored: StoredPolicy, usage: Usage) -> PolicyStatus {
        let stopped =
            if let PolicyState::Started(Err(why)) = &self.state { Some(why.clone()) } else { None };
        let shadow = self.shadow.clone().and_then(|(_, comparison)| comparison);
        PolicyStatus {
            name: usage.name.into(),
            hook: H::NAME.into(),
            mode: stored.mode().name().into(),
            phase: self.phase(stored).into(),
            wanted: self.wanted.digest.clone().unwrap_or_default(),
            running: self.running().cloned().unwrap_or_default(),
            error: self
                .wanted
                .setback
                .as_ref()
                .map(ToString::to_string)
                .or(stopped)
                .unwrap_or_default(),
            config_map_version: stored.object.map(|object| object.resource_version.clone()),
            holds: self.holds.clone(),
            unused: usage.is_unused,
            shadow: shadow.map(|comparison| ShadowStatus {
                enforcing: self.deciding.clone().unwrap_or_default(),
                comparison,
            }),
        }
    }

    fn check(&self, Usage { name, is_required, .. }: Usage) -> Option<Finding> {
        let new = self
            .wanted
            .digest
            .as_ref()
            .map_or("the new version".into(), |digest| format!("version {digest}"));
        let old =
            self.running().map(|digest| format!(", and {digest} still runs")).unwrap_or_default();
        let (reason, message) = match (&self.state, &self.wanted.setback) {
            (_, Some(Setback::Listing { why, .. })) => {
                ("NotSynced", format!("policy {name} is {why}"))
            }
            (PolicyState::Started(Err(why)), _) => ("PolicyNotLoaded", why.clone()),
            (PolicyState::Off | PolicyState::Shadow, _) if is_required => {
                ("PolicyNotLoaded", self.state.running(name).err()?)
            }
            (_, Some(Setback::Refused(why))) => {
                ("PolicyRejected", format!("{new} of policy {name} is refused{old}: {why}"))
            }
            (_, Some(Setback::Waiting(why))) => {
                ("PolicyDelayed", format!("{new} of policy {name} has to wait{old}: {why}"))
            }
            (_, None) => return None,
        };
        Some(Finding::new(reason, message))
    }

    fn remarks(&self, stored: StoredPolicy, usage: Usage) -> Vec<Finding> {
        let unknown =
            stored.object.iter().flat_map(|object| &object.unknown_keys).take(MAX_UNKNOWN_KEYS);
        let mut remarks: Vec<_> = unknown
            .map(|key| Finding::new("UnknownKey", format!("the key {key} means nothing here")))
            .collect();
        if let Ok(loaded) = self.state.running(usage.name) {
            remarks.extend(
                loaded.warnings().iter().map(|warning| Finding::new("PolicyWarning", warning)),
            );
        }
        let why = "nothing names this policy: a cidr policy is named by --cidr-policy, and a drain-order policy by a MaintenancePool";
        remarks.extend(usage.is_unused.then(|| Finding::new("PolicyUnused", why)));
        remarks
    }

    fn news(&self) -> Vec<Finding> {
        let swapped = self.deciding.iter().filter(|_| self.is_fresh);
        let swapped = swapped.map(|digest| {
            Finding::new("PolicySwapped", format!("version {digest} has taken over"))
        });
        // A status shows only how things are now, and a drain may be over by morning.
        let differs = self.shadow.iter().filter_map(|(digest, comparison)| {
            let it = comparison.as_ref()?.examples.first()?;
            let message = format!(
                "on {}, shadow {digest} says {:?} in place of {:?}",
                it.subject, it.candidate, it.running
            );
            Some(Finding::new("ShadowDiffers", message))
        });
        swapped.chain(differs).collect()
    }
}

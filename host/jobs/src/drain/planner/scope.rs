//! Which pods a drain evicts.

use std::sync::Arc;

use nodeward_model::label_selector::LabelSelector;
use nodeward_model::text::Text;
use regex_lite::{Regex, RegexBuilder};

use super::{ATTEMPT_LABEL, Demand, Disruption, Eviction, Pod, Pool};

/// The most memory that one compiled regular expression may take.
const MAX_REGEX_BYTES: usize = 64 << 10;

/// Which pods one demand wants gone, and how. The default is every pod, by the pool's rules.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodRules {
    pub evicts_none: bool,
    pub selector: Option<LabelSelector>,
    /// With any, only the pods that request a resource which one of them matches are evicted.
    pub resources: Vec<ResourcePattern>,
    /// Replaces the pool's `drain.force`.
    pub force: Option<bool>,
    /// Whether a pod that has an emptyDir is refused, even if the pool would evict it.
    pub keeps_empty_dir: bool,
    /// Replaces the pool's `drain.timeout`, in seconds.
    pub timeout: Option<i64>,
    pub wait_for: Option<AwaitedPods>,
}

/// The pods that must end before anything is evicted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AwaitedPods {
    pub selector: LabelSelector,
    /// After this many seconds, the drain goes on all the same.
    pub timeout: Option<i64>,
}

/// A regular expression that may match any part of a resource's name.
#[derive(Clone, Debug)]
pub struct ResourcePattern(Regex);

impl ResourcePattern {
    pub fn parse(text: &str) -> Result<Self, regex_lite::Error> {
        RegexBuilder::new(text).size_limit(MAX_REGEX_BYTES).build().map(Self)
    }
}

impl PartialEq for ResourcePattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for ResourcePattern {}

impl PodRules {
    fn takes_every_pod(&self) -> bool {
        !self.evicts_none && self.selector.is_none() && self.resources.is_empty()
    }

    /// The pools' selectors do not spare a pod that is chosen by its resources, since that pod would
    /// lose a device while it runs.
    fn takes(&self, pod: &Pod, of_pools: &[LabelSelector]) -> bool {
        let matches = |selector: &LabelSelector| selector.matches(&pod.shape.labels);
        let is_listed = |name| self.resources.iter().any(|pattern| pattern.0.is_match(name));
        let is_chosen = match self.resources[..] {
            [] => of_pools.iter().all(matches),
            _ => pod.shape.requests.iter().any(|(name, amount)| amount != "0" && is_listed(name)),
        };
        !self.evicts_none && is_chosen && self.selector.iter().all(matches)
    }
}

/// The pods that a node's demands, taken together, want gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvictionScope {
    /// The rules of each demand, except an agent's need that takes only the pods with VFs.
    rules: Vec<Arc<PodRules>>,
    /// The `drain.podSelector` of each pool that the node counts in.
    of_pools: Vec<LabelSelector>,
    vf_prefix: Option<Text>,
    spared_resources: Vec<String>,
    /// Whether VFs are to change under a running kernel.
    is_live_change: bool,
    /// The tokens of the runs and repairs, whose own pods stay.
    attempts: Vec<Text>,
}

impl EvictionScope {
    /// Combines a node's demands. If there are none, the result is the same as for a DrainRequest.
    pub(super) fn new<'a>(demands: &[Demand], pools: impl IntoIterator<Item = &'a Pool>) -> Self {
        let ruled =
            demands.iter().filter(|it| !it.is_need() || it.disruption >= Disruption::AllPods);
        let rules = ruled.map(|it| it.pods.clone());
        let work = demands.iter().filter(|it| it.activity.is_some());
        Self {
            rules: rules.chain(demands.is_empty().then(Arc::default)).collect(),
            of_pools: pools.into_iter().filter_map(|pool| pool.pod_selector.clone()).collect(),
            is_live_change: demands
                .iter()
                .any(|it| it.is_need() && it.disruption < Disruption::Reboot),
            vf_prefix: demands.iter().find_map(|it| it.vf_prefix.clone()),
            spared_resources: demands.iter().flat_map(|it| it.spared_resources.clone()).collect(),
            attempts: work.map(|it| it.token.clone()).collect(),
        }
    }

    /// Whether the demands have filters that leave pods running which the pools would evict.
    pub(super) fn is_filtered(&self) -> bool {
        !self.rules.is_empty() && !self.rules.iter().any(|it| it.takes_every_pod())
    }

    /// Whether the pod's VFs would change under it, were it left running.
    pub(super) fn changes_vfs_of(&self, pod: &Pod) -> bool {
        self.is_live_change && self.takes_vfs_of(pod)
    }

    fn takes_vfs_of(&self, pod: &Pod) -> bool {
        let mut held = self.vf_prefix.iter().flat_map(|prefix| pod.resources_with_prefix(prefix));
        held.any(|name| self.spared_resources.iter().all(|spared| spared != name))
    }

    /// Whether this pod must be gone before the node counts as drained.
    pub fn takes(&self, pod: &Pod) -> bool {
        let holds_vfs = || self.takes_vfs_of(pod);
        let attempt = || pod.shape.labels.shared(ATTEMPT_LABEL);
        match pod.shape.stays {
            // A run's pod that has ended is kept for its log.
            _ if pod.is_finished() && attempt().is_some() => false,
            _ if self.attempts.iter().any(|token| Some(token) == attempt()) => false,
            true => holds_vfs() && (self.is_live_change || !pod.shape.is_rooted),
            false => {
                self.taking(pod).next().is_some() || pod.shape.unreadable.is_some() || holds_vfs()
            }
        }
    }

    /// Returns the setting that forbids evicting this pod, which has no controller, if one does.
    pub(super) fn keeps_bare_pod(&self, pod: &Pod, of_pool: &Eviction) -> Option<&'static str> {
        match self.taking(pod).find_map(|it| it.force) {
            Some(force) => (!force).then_some("the NodeMaintenance's drainSpec.force"),
            None => (!of_pool.force).then_some("drain.force"),
        }
    }

    /// Returns the setting that forbids evicting this pod, which has an emptyDir, if one does.
    pub(super) fn keeps_empty_dir(&self, pod: &Pod, of_pool: &Eviction) -> Option<&'static str> {
        match self.taking(pod).any(|it| it.keeps_empty_dir) {
            true => Some("the NodeMaintenance's drainSpec.deleteEmptyDir"),
            false => (!of_pool.delete_empty_dir_data).then_some("drain.deleteEmptyDirData"),
        }
    }

    fn taking(&self, pod: &Pod) -> impl Iterator<Item = &PodRules> {
        self.rules.iter().map(|it| &**it).filter(move |rules| rules.takes(pod, &self.of_pools))
    }
}

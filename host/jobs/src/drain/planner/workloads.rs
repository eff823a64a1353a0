//! The pods of each node with what concerns them, and which of them a drain could evict now.

use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use nodeward_model::UnixTime;
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::fast::HashMap;
use nodeward_model::list::{Changes, List};
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::{Attachment, Blocker, Claim, DisruptionBudget, Eviction, EvictionScope, Pod, PodPhase};

/// Pods by node, from complete lists. A clone shares each node's pods until they change.
#[derive(Clone, Debug, Default)]
pub struct Workloads {
    pods: List<Pod>,
    by_node: HashMap<Text, NodePods>,
    /// The pods that wait for the scheduler.
    pub(super) unscheduled: Vec<Arc<Pod>>,
    /// The number of pods that are on nodes.
    pub(super) pod_count: usize,
    /// The disruption budgets, keyed by namespace.
    pub(super) budgets: HashMap<Text, Vec<Arc<DisruptionBudget>>>,
    /// The replicas of each shape, keyed by its address, so that they are matched against the
    /// budgets' selectors only once.
    replicas: HashMap<usize, Replicas>,
    /// The DaemonSets, keyed by `namespace/name`.
    pub(super) daemon_sets: HashMap<Text, Arc<DaemonSet>>,
    pub(super) attachments: List<Attachment>,
    pub(super) claims: List<Claim>,
}

/// The pods of one node.
#[derive(Clone, Debug, Default)]
struct NodePods {
    all: List<Pod>,
    /// How many of them may ask not to be evicted.
    annotated: usize,
}

/// The pods on nodes that have one shape.
#[derive(Clone, Debug, Default)]
struct Replicas {
    count: usize,
    /// The indexes of the budgets that cover them, among those of their namespace.
    budgets: OnceLock<Box<[usize]>>,
}

impl Workloads {
    /// The pods come by namespace and name.
    pub fn new<'a>(
        pods: impl Iterator<Item = &'a Arc<Pod>>,
        budgets: impl Iterator<Item = &'a Arc<DisruptionBudget>>,
    ) -> Self {
        Self::default().with_pods(&pods.cloned().collect()).with_budgets(budgets)
    }

    /// Replaces the pods, at a cost that follows how many have changed.
    pub fn with_pods(mut self, pods: &List<Pod>) -> Self {
        let Changes { removed, added } = self.pods.replace(pods, Pod::by_key);
        removed.iter().for_each(|pod| self.remove(pod));
        added.into_iter().for_each(|pod| self.add(pod));
        self
    }

    fn add(&mut self, pod: Arc<Pod>) {
        let pods = match &pod.node {
            None if pod.is_finished() || pod.is_deleting() => return,
            None => &mut self.unscheduled,
            Some(node) => {
                self.pod_count += 1;
                self.replicas.entry(Arc::as_ptr(&pod.shape).addr()).or_default().count += 1;
                let pods = self.by_node.entry(node.clone()).or_default();
                pods.annotated += usize::from(pod.may_be_protected());
                &mut *pods.all
            }
        };
        pods.insert(pods.partition_point(|other| other.by_key(&pod).is_le()), pod);
    }

    fn remove(&mut self, pod: &Arc<Pod>) {
        let is_other = |other: &Arc<Pod>| !Arc::ptr_eq(other, pod);
        let Some(node) = &pod.node else { return self.unscheduled.retain(is_other) };
        self.pod_count -= 1;
        if let Entry::Occupied(mut pods) = self.by_node.entry(node.clone()) {
            pods.get_mut().all.retain(is_other);
            pods.get_mut().annotated -= usize::from(pod.may_be_protected());
            if pods.get().all.is_empty() {
                pods.remove();
            }
        }
        if let Entry::Occupied(mut replicas) = self.replicas.entry(Arc::as_ptr(&pod.shape).addr()) {
            replicas.get_mut().count -= 1;
            if replicas.get().count == 0 {
                replicas.remove();
            }
        }
    }

    /// Replaces the budgets. Pods are matched against them again only if a selector has changed.
    pub fn with_budgets<'a>(
        mut self,
        all: impl Iterator<Item = &'a Arc<DisruptionBudget>>,
    ) -> Self {
        let earlier = std::mem::take(&mut self.budgets);
        for budget in all {
            self.budgets.entry(budget.namespace.clone()).or_default().push(budget.clone());
        }
        let has_same_selectors = |(namespace, old): (&Text, &Vec<Arc<DisruptionBudget>>)| {
            let new = self.budgets.get(namespace).into_iter().flatten();
            new.map(|it| &it.selector).eq(old.iter().map(|it| &it.selector))
        };
        if earlier.len() != self.budgets.len() || !earlier.iter().all(has_same_selectors) {
            self.replicas.values_mut().for_each(|replicas| _ = replicas.budgets.take());
        }
        self
    }

    pub fn with_daemon_sets<'a>(mut self, all: impl Iterator<Item = &'a Arc<DaemonSet>>) -> Self {
        self.daemon_sets = all.map(|set| (set.name.clone(), set.clone())).collect();
        self
    }

    pub fn with_volumes(self, attachments: List<Attachment>, claims: List<Claim>) -> Self {
        Self { attachments, claims, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.by_node.is_empty()
    }

    pub fn on(&self, node: &str) -> &[Arc<Pod>] {
        self.by_node.get(node).map_or(&[], |pods| &pods.all)
    }

    /// Whether any pod of the node may ask not to be evicted. This reads no pod, and so is quick.
    pub(super) fn may_protect(&self, node: &str) -> bool {
        self.by_node.get(node).is_some_and(|pods| pods.annotated > 0)
    }

    /// The pods that a drain would evict.
    pub(super) fn leaving<'a>(
        &'a self,
        node: &str,
        rules: &Eviction,
        scope: &EvictionScope,
    ) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.on(node).iter().filter(move |pod| !rules.skip && scope.takes(pod))
    }

    /// Returns the disruption budgets that cover a pod, which must be one of these workloads.
    pub fn budgets_of(
        &self,
        Pod { shape, .. }: &Pod,
    ) -> impl Iterator<Item = &Arc<DisruptionBudget>> {
        let all = self.budgets.get(&shape.namespace).map_or(&[][..], Vec::as_slice);
        let selects = |&index: &usize| {
            all[index].selector.as_ref().is_some_and(|it| it.matches(&shape.labels))
        };
        let replicas = self.replicas.get(&Arc::as_ptr(shape).addr());
        let found =
            replicas.map(|it| it.budgets.get_or_init(|| (0..all.len()).filter(selects).collect()));
        found.into_iter().flatten().map(|&index| &all[index])
    }

    /// Each pod that a drain would evict, with why that could not be done right now.
    pub(super) fn blockers(
        &self,
        node: &str,
        rules: &Eviction,
        scope: &EvictionScope,
        now: UnixTime,
    ) -> Vec<(&Arc<Pod>, Option<Blocker>)> {
        let mut spent: HashMap<*const DisruptionBudget, u32> = HashMap::default();
        let mut by_budget = |pod: &Pod| {
            let mut budgets = self.budgets_of(pod);
            match (budgets.next(), budgets.next()) {
                _ if pod.is_finished() || pod.phase == PodPhase::Pending => None,
                (Some(budget), None) if pod.spends(budget) => {
                    let spent = spent.entry(Arc::as_ptr(budget)).or_default();
                    *spent += 1;
                    (*spent > budget.allowed).then(|| Blocker::Budget(budget.name.clone()))
                }
                (_, None) => None,
                _ => Some(Blocker::SeveralBudgets(
                    self.budgets_of(pod).map(|b| b.name.clone()).collect(),
                )),
            }
        };
        let judged =
            self.leaving(node, rules, scope).map(|pod| match pod.refusal(rules, scope, now) {
                None if pod.is_deleting() => (pod, Some(Blocker::Terminating)),
                None => (pod, by_budget(pod)),
                refusal => (pod, refusal),
            });
        judged.collect()
    }

    /// A pod that no amount of waiting would move: the rules keep it, its budget has no room even
    /// with all pods healthy, or it has been terminating on a working node for longer than a drain lasts.
    pub(super) fn lasting_blocker(
        &self,
        node: &Node,
        rules: &Eviction,
        scope: &EvictionScope,
        now: UnixTime,
    ) -> Option<(&Arc<Pod>, Blocker)> {
        let is_full = |budget: &Arc<DisruptionBudget>| {
            budget.allowed == 0 && budget.current_healthy >= budget.expected
        };
        let blocked = self
            .blockers(&node.name, rules, scope, now)
            .into_iter()
            .filter_map(|(pod, why)| Some((pod, why?)));
        blocked.into_iter().find(|(pod, why)| match why {
            Blocker::Budget(_) => self.budgets_of(pod).all(is_full),
            Blocker::Terminating => {
                node.is_ready && pod.deletion_due.is_some_and(|due| now > due + rules.timeout)
            }
            Blocker::DoNotDisrupt(_) => {
                pod.protection(rules, now).is_some_and(|it| it.until.is_none())
            }
            _ => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use nodeward_model::label_selector::LabelSelector;

    use super::super::PodShape;
    use super::*;

    #[test]
    fn updates_give_the_same_as_a_fresh_start() {
        let mut random = fastrand::Rng::with_seed(1);
        let shapes = [("a", "x"), ("a", "y"), ("a-b", "x")].map(|(namespace, app)| {
            let labels = [("app".to_owned(), app.to_owned())].into_iter().collect();
            let key = (app == "y").then_some("karpenter.sh/do-not-disrupt");
            let annotations = key.map(|key| (key, "true")).into_iter().collect();
            Arc::new(PodShape {
                namespace: namespace.into(),
                labels,
                annotations,
                ..PodShape::default()
            })
        });
        let (mut pods, mut budgets, mut updated) =
            (BTreeMap::new(), BTreeMap::new(), Workloads::default());
        for step in 0..2000 {
            let (name, shape) =
                (Text::from(random.u8(..8).to_string()), random.choice(&shapes).unwrap());
            let key = format!("{}/{name}", shape.namespace);
            match random.u8(..8) {
                0 => _ = budgets.remove(&key),
                1 => {
                    let selector = LabelSelector::parse(["app=x", "app=y"][random.usize(..2)]).ok();
                    let namespace = shape.namespace.clone();
                    let budget = DisruptionBudget {
                        namespace,
                        name,
                        selector,
                        allowed: step,
                        ..Default::default()
                    };
                    budgets.insert(key, Arc::new(budget));
                }
                2 | 3 => _ = pods.remove(&key),
                _ => {
                    let node = [None, Some("m"), Some("n")][random.usize(..3)].map(Text::from);
                    pods.insert(
                        key,
                        Arc::new(Pod { name, node, shape: shape.clone(), ..Pod::default() }),
                    );
                }
            }
            if random.bool() {
                continue;
            }
            updated =
                updated.with_pods(&pods.values().cloned().collect()).with_budgets(budgets.values());
            let fresh = Workloads::new(pods.values(), budgets.values());
            let seen = |all: &Workloads| {
                let on_nodes = all.on("m").iter().chain(all.on("n"));
                let covered =
                    on_nodes.map(|pod| (pod.clone(), Vec::from_iter(all.budgets_of(pod).cloned())));
                (
                    Vec::from_iter(covered),
                    all.unscheduled.clone(),
                    all.pod_count,
                    all.replicas.len(),
                    all.by_node.len(),
                )
            };
            assert_eq!(seen(&updated), seen(&fresh));
            let on_m = pods.values().filter(|pod| pod.node.as_deref() == Some("m"));
            assert_eq!(updated.may_protect("m"), on_m.clone().any(|pod| pod.may_be_protected()));
            assert!(updated.on("m").iter().eq(on_m));
        }
    }
}

//! How the drains that are wanted would go, if each node came straight back.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Cordon, Node};
use nodeward_model::text::Text;

use super::fleet::Fleet;
use super::{
    Activity, ConfirmedEmpty, EvictionScope, Ledger, Pod, Policies, Pool, Room, View, Workloads,
    plan,
};

/// Each wave asks the policies about every node that is left.
const MAX_WAVES: usize = 100;

/// The order in which the wanted drains would happen.
#[derive(Debug, Default)]
pub struct Forecast {
    /// The groups of nodes that would be out together, keyed by pool. The first group begins with
    /// the nodes that hold slots now. A group is empty if the cluster's limit gives the pool no slot.
    pub waves: BTreeMap<Text, Vec<Vec<Text>>>,
    /// The same groups, with those that would be out together in different pools joined.
    pub in_all_pools: Vec<Vec<Text>>,
    /// A reason and a message for each node that cannot be drained, keyed by its name.
    pub stuck: BTreeMap<Text, (&'static str, String)>,
    /// The pods that would fit on no other node while their wave is out, keyed by their node.
    pub pending: BTreeMap<Text, Vec<Arc<Pod>>>,
    /// Nodes that are in line beyond the last wave.
    pub later: Vec<Text>,
}

pub fn forecast(view: &View, ledger: &Ledger, policies: &mut Policies, now: UnixTime) -> Forecast {
    let (mut view, mut ledger, mut forecast) = (view.clone(), ledger.clone(), Forecast::default());
    for node in view.nodes.iter() {
        let (Some(pool), Some(workloads)) = (Pool::of(node, &view.pools), &view.workloads) else {
            continue;
        };
        let blocker = workloads.lasting_blocker(
            node,
            &pool.eviction,
            &EvictionScope::new(view.demands_on(&node.name), [&**pool]),
            now,
        );
        if let Some((pod, why)) = blocker.filter(|_| view.demands.contains_key(&node.name)) {
            forecast.stuck.insert(node.name.clone(), (why.reason(), format!("pod {pod} {why}")));
        }
    }
    view.demands.retain(|node, _| !forecast.stuck.contains_key(node));

    for wave in 0..=MAX_WAVES {
        let plan = plan(&view, &ledger, &ConfirmedEmpty::new(), policies, now);
        if plan.ledger.slots.is_empty() {
            let waits = plan.waits.into_iter();
            forecast
                .stuck
                .extend(waits.map(|(node, wait)| (node, (wait.reason(), wait.to_string()))));
            return forecast;
        } else if wave == MAX_WAVES {
            break;
        }
        forecast.pending.extend(left_pending(&view, &plan.ledger));
        let mut going: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for slot in &plan.ledger.slots {
            if view.demands.remove(&slot.node).is_some() {
                going.entry(slot.pool.clone()).or_default().push(slot.node.clone());
            }
            let node = view.nodes.iter_mut().filter(|node| node.uid == slot.uid);
            node.for_each(|node| {
                *node = back_in_service(node, slot.has_drained, now + wave as i64)
            });
        }
        forecast.in_all_pools.push(going.values().flatten().cloned().collect());
        view.verdicts.retain(|node, _| !going.values().flatten().any(|it| it == node));
        for (pool, nodes) in going {
            let waves = forecast.waves.entry(pool).or_default();
            if view.cluster_limit.is_some() {
                waves.resize(wave, Vec::new());
            }
            waves.push(nodes);
        }
        ledger = Ledger { slots: Vec::new(), ..plan.ledger };
        for demand in view.demands.values_mut().flatten().filter(|it| it.is_unbegun_run()) {
            demand.activity = Some(Activity::Waiting { is_trial: false });
        }
    }
    forecast.later = view.demands.into_keys().collect();
    forecast
}

/// Returns the pods that the ledger's drains would leave Pending, with their nodes.
fn left_pending(view: &View, ledger: &Ledger) -> Vec<(Text, Vec<Arc<Pod>>)> {
    let Some(workloads) = &view.workloads else { return Vec::new() };
    let Fleet { drains, .. } = Fleet::new(view, ledger, workloads);
    let mut room = Room::new(view.nodes.clone(), workloads.clone());
    let nodes = Vec::from_iter(drains.iter().map(|drain| &drain.node));
    room.simulate(&nodes, |position| drains[position].pods.clone());
    let pending =
        (0..).zip(nodes).map(|(position, node)| (node.clone(), room.left_pending(position)));
    pending.filter(|(_, pods)| !pods.is_empty()).collect()
}

/// The nodes that no full drain would empty, each with a reason and a message.
pub fn undrainable<'a>(
    nodes: &'a [Arc<Node>],
    pools: &'a [Arc<Pool>],
    workloads: &'a Workloads,
    now: UnixTime,
) -> impl Iterator<Item = (&'a Text, &'static str, String)> {
    nodes.iter().filter_map(move |node| {
        let (reason, message) = lasting_obstacle(node, pools, workloads, now)?;
        Some((&node.name, reason, message))
    })
}

/// Why no full drain would empty the node, as a reason and a message. One in no pool is judged by
/// the default rules.
pub fn lasting_obstacle(
    node: &Node,
    pools: &[Arc<Pool>],
    workloads: &Workloads,
    now: UnixTime,
) -> Option<(&'static str, String)> {
    let pool = Pool::of(node, pools).map(|pool| &**pool);
    let rules = pool.map(|pool| pool.eviction).unwrap_or_default();
    let (pod, why) =
        workloads.lasting_blocker(node, &rules, &EvictionScope::new(&[], pool), now)?;
    Some((why.reason(), format!("pod {pod} {why}")))
}

impl View {
    /// Returns the view as it would be if every node that holds a slot were back in service.
    pub fn as_if_idle(&self, now: UnixTime) -> Self {
        let each = self.nodes.iter().map(|node| match super::marks::slot_of(node) {
            Some(_) => back_in_service(node, true, now),
            None => node.clone(),
        });
        Self { nodes: each.collect(), ..self.clone() }
    }
}

fn back_in_service(node: &Node, was_worked_on: bool, at: UnixTime) -> Arc<Node> {
    Arc::new(Node {
        is_ready: node.is_ready || was_worked_on,
        is_network_unavailable: node.is_network_unavailable && !was_worked_on,
        cordon: node.cordon.filter(|cordon| *cordon == Cordon::Theirs),
        annotations: super::marks::as_if_released(&node.annotations, at),
        ..node.clone()
    })
}

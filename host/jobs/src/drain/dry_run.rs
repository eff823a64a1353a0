//! The pass that the job would make, for commands.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use nodeward_api::{
    DrainLedger, Mode, Problem, SINGLETON, SlotStatus, WaitingNode, medik8s, nvidia, sriov_operator,
};
use nodeward_model::node::Node;
use nodeward_model::policy::Hook;
use nodeward_model::text::{Text, counted};
use nodeward_output as output;
use nodeward_policies::{DefaultPolicy, EditStage, PolicySet};
use nodeward_runtime::source::{Object, OneShot, SourceError};
use serde_json::Value;

use super::flags::Config;
use super::health::health_policies;
use super::input::{Objects, installed_since};
use super::objects::RequestObject;
use super::pauses::reported_results;
use super::planner::{
    ClusterSnapshot, DrainOrder, HealthIndex, Ledger, NodeHealth, Policies, Pool, PoolIndex, Tool,
    View, Workloads,
};
use super::policies::{find_policy, without_shadows};
use super::stored::read_ledger;
use super::workloads::{self, Scope};
use super::{DrainJob, audit, explain, plan};
use crate::run::RunJob;
use crate::{Context, DryRun, DryRunError, Job, JobHook, PlanSection, Section};

/// The drain job's next pass, as `plan` and `explain` show it.
pub struct DrainDryRun {
    /// The cluster. Its pools lack the policies that run only in shadow.
    pub snapshot: ClusterSnapshot,
    policy_set: PolicySet<DrainOrder>,
    /// What the controller says of each slot. Only it knows which of its requests are failing.
    pub reported: Vec<SlotStatus>,
    /// The nodes that could never drain. They are looked for only in an audit.
    pub undrainable: Option<Vec<WaitingNode>>,
    /// The objects that are refused, and the tools whose own drainers are active.
    pub problems: Vec<Problem>,
    /// Whether there is a pool or a demand.
    pub is_in_use: bool,
}

/// `--drain` names a pool that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("--drain: there is no MaintenancePool {0:?}")]
struct NoSuchPool(String);

impl DrainDryRun {
    /// `wants_pods` has all pods listed even if no node is asked for.
    pub async fn new(context: &Context, wants_pods: bool) -> Result<Self, DryRunError> {
        let objects = read_objects(context).await?;
        if !wants_pods {
            warn_of_unserved(context);
        }
        let mut snapshot = snapshot(context, &objects, wants_pods).await?;
        let named = snapshot.view.pools.iter().flat_map(|pool| &pool.policies);
        let named: BTreeSet<_> = named.map(|name| &**name).collect();
        let policy_set = match named.is_empty() {
            true => PolicySet::new(),
            false => context.policy_set(EditStage::After, |name| named.contains(name)).await,
        };
        snapshot.view = without_shadows(snapshot.view, &policy_set);
        Ok(Self {
            undrainable: if context.is_audit {
                audit::find(context, &snapshot).await?
            } else {
                None
            },
            reported: objects.pools.iter().flat_map(|it| it.stored.status.slots.clone()).collect(),
            problems: objects
                .tools
                .rivals()
                .chain(objects.problems())
                .chain(objects.tools.overridden(
                    context.config::<DrainJob>(),
                    &snapshot.ledger,
                    objects.now,
                ))
                .map(|it| Problem::from(&it))
                .collect(),
            is_in_use: is_in_use(context, &objects),
            snapshot,
            policy_set,
        })
    }

    pub fn with_policies<T>(&self, decide: impl FnOnce(&mut Policies) -> T) -> T {
        decide(&mut |name| find_policy(&self.policy_set, name, |batch| batch))
    }
}

impl DryRun for DrainDryRun {
    fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    fn plan(&self) -> PlanSection {
        let mut plan = if self.is_in_use { plan::section(self) } else { PlanSection::default() };
        if let Some(nodes) = &self.undrainable {
            plan.section.text.push(audit::text(nodes));
            plan.section.fields.push(("undrainable", Box::new(nodes.clone())));
        }
        plan
    }

    fn explain(&self, node: &Arc<Node>, _: Option<&str>) -> Option<Section> {
        let it = self.is_in_use.then(|| explain::explain(self, node))?;
        Some(Section::new(DrainJob::NAME, explain::text(&node.name, &it), it))
    }

    fn policies_asked(&self, node: &Node) -> Vec<(&'static str, Text)> {
        let Some(pool) = Pool::of(node, &self.snapshot.view.pools) else { return Vec::new() };
        let order = pool.policies.iter().map(|name| (DrainOrder::NAME, name.clone()));
        order.chain(pool.health.iter().map(|name| (NodeHealth::NAME, name.clone()))).collect()
    }

    fn effects(&self, relabelled: &[Arc<Node>]) -> Vec<(String, Text)> {
        let view = &self.snapshot.view;
        let pool_of = |node: &Node| match Pool::of(node, &view.pools) {
            Some(pool) => format!("pool {}", pool.name),
            None => "no pool".into(),
        };
        let moves = view.nodes.iter().zip(relabelled).filter_map(|(old, new)| {
            let (from, to) = (pool_of(old), pool_of(new));
            (from != to).then(|| (format!("move from {from} to {to}"), new.name.clone()))
        });
        moves.collect()
    }
}

impl JobHook for DrainOrder {
    type Job = DrainJob;
    const SUBJECT: &'static str = "pool";
    const NEEDS: &'static str = "a MaintenancePool, and a Node that it selects";
    const CEL_KEYS: &'static [&'static str] = &["wait", "orderBy"];

    fn default_policy(config: &Config) -> &DefaultPolicy {
        &config.spread
    }

    async fn snapshot(context: &Context) -> Result<Option<ClusterSnapshot>, DryRunError> {
        let objects = read_objects(context).await?;
        let snapshot = snapshot(context, &objects, true).await?;
        Ok(is_in_use(context, &objects).then_some(snapshot))
    }

    fn subject_of(snapshot: &ClusterSnapshot, node: &Node) -> String {
        Pool::of(node, &snapshot.view.pools).map_or(&node.name, |pool| &pool.name).to_string()
    }

    /// A case has the members of the node's pool, and the nodes that hold slots.
    fn case_filter(
        ClusterSnapshot { view, ledger, .. }: &ClusterSnapshot,
        node: &Node,
    ) -> impl Fn(&Value) -> bool {
        let pool = Pool::of(node, &view.pools);
        let members = view
            .nodes
            .iter()
            .filter(|node| Pool::of(node, &view.pools) == pool || ledger.slot(&node.uid).is_some());
        let members: HashSet<_> = members.map(|node| &*node.name).collect();
        let is_member =
            move |name: &Value| name.as_str().is_some_and(|name| members.contains(name));
        move |object| match object["kind"].as_str().unwrap_or_default() {
            "Node" | "NodeState" | "SriovNetworkNodeState" => {
                is_member(&object["metadata"]["name"])
            }
            "Pod" | "DrainRequest" | "NodeMaintenance" => is_member(&object["spec"]["nodeName"]),
            kind => ["PodDisruptionBudget", "MaintenancePool", "MaintenancePause", "DrainLedger"]
                .contains(&kind),
        }
    }
}

/// The ledger as the controller has stored it, or an empty one.
pub async fn stored_ledger(source: &OneShot) -> Result<Ledger, SourceError> {
    let stored = source.get::<DrainLedger>(SINGLETON).await?;
    Ok(read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())?)
}

fn is_in_use(context: &Context, objects: &Objects) -> bool {
    let has_demands =
        objects.demands(context.config::<DrainJob>(), &Ledger::default()).next().is_some();
    !objects.pools.is_empty() || has_demands || objects.problems().next().is_some()
}

async fn read_objects(context: &Context) -> Result<Objects, SourceError> {
    let (source, config) = (&context.source, context.config::<DrainJob>());
    Objects::read(&source.whole(), config, reported_results(source).await?).await
}

/// Warns if the files have objects that the controller would not look at.
fn warn_of_unserved(context: &Context) {
    let source = &context.source;
    let counts = [
        (Tool::Nvidia, source.of_kind::<nvidia::NodeMaintenance>().count()),
        (Tool::Medik8s, source.of_kind::<medik8s::NodeMaintenance>().count()),
        (Tool::SriovOperator, source.of_kind::<sriov_operator::SriovNetworkNodeState>().count()),
    ];
    for (tool, count) in counts {
        if count > 0 && !context.config::<DrainJob>().flags.serve.contains(&tool) {
            output::warn(&format!(
                "without --serve={tool}, nodeward ignores {} of that tool",
                counted(count, "object")
            ));
        }
    }
}

/// `wants_pods` has all pods listed even if no node is asked for.
async fn snapshot(
    context: &Context,
    objects: &Objects,
    wants_pods: bool,
) -> Result<ClusterSnapshot, DryRunError> {
    let (source, config) = (&context.source, context.config::<DrainJob>());
    let exists = |name: &&String| objects.pools.iter().any(|pool| pool.stored.name == **name);
    if let Some(name) = config.supposed_pools.iter().find(|name| !exists(name)) {
        return Err(DryRunError::Job(NoSuchPool(name.clone()).into()));
    }
    let (mut ledger, mut workloads) = (Ledger::default(), None);
    if is_in_use(context, objects) {
        ledger = stored_ledger(source).await?;
        let has_checks =
            objects.pools.iter().any(|it| !it.pool.health.is_empty() || it.pool.repair.is_some());
        let is_asked = has_checks
            || objects.demands(config, &ledger).next().is_some()
            || !config.supposed_pools.is_empty();
        workloads = Some(read_workloads(context, &ledger, wants_pods || is_asked).await?);
    }

    let mut view = objects.view(workloads, &ledger, config);
    view.suppose(|pool| config.supposed_pools.iter().any(|name| **name == *pool.name), objects.now);
    if let Some(client) = source.client.as_ref().filter(|_| ledger.has_withdrawn_slot(&view)) {
        view.requests_since = installed_since(client, &RequestObject::all()).await?;
    }
    view.lost_to_tools = objects.tools.lost_nodes(source.client.as_ref(), &view, &ledger).await?;
    view.take_exempt_needs(|node| ledger.slot(&node.uid).is_some());
    check_health(context, objects, &mut view, &mut ledger).await;
    Ok(ClusterSnapshot { view: view.into(), ledger, now: objects.now })
}

/// Asks the pools' `node-health` policies, and settles the demands, as the controller does.
async fn check_health(context: &Context, objects: &Objects, view: &mut View, ledger: &mut Ledger) {
    let named =
        BTreeSet::from_iter(objects.pools.iter().flat_map(|it| &it.pool.health).map(|it| &**it));
    if !named.is_empty() {
        let policy_set = context.policy_set(EditStage::After, |name| named.contains(name)).await;
        let mut policies = health_policies(&policy_set, |batch| batch);
        HealthIndex::default().update(view, &mut policies, objects.now);
    }
    let mut index = PoolIndex::default();
    index.update(view);
    let run = context.source.status.run.as_ref();
    view.has_run_job =
        !context.is_disabled::<RunJob>() && run.is_none_or(|it| it.mode == Mode::Enforce);
    view.boot_ids = objects.boot_ids(view, ledger, &index);
    view.prepare(ledger, &index, objects.now);
}

/// Lists no more of the cluster than the command needs.
async fn read_workloads(
    context: &Context,
    ledger: &Ledger,
    wants_pods: bool,
) -> Result<Workloads, SourceError> {
    let source = &context.source;
    if !ledger.slots.is_empty() {
        return workloads::read(&source.whole(), Scope::Everything).await;
    }
    if wants_pods {
        return workloads::read(&source.whole(), Scope::Pods).await;
    }
    if let Some(node) = &context.only {
        match workloads::read(&source.whole(), Scope::Node(node)).await {
            Err(error) if error.is_forbidden() => {
                output::warn(&format!("not looking at whether the node could be drained: {error}"));
            }
            read => return read,
        }
    }
    workloads::read(&source.files_alone(), Scope::Pods).await
}

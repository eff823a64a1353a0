//! The pass that the job would make, for commands.

use std::sync::Arc;

use nodeward_api::{AddressLedger, SINGLETON};
use nodeward_model::node::Node;
use nodeward_model::policy::Hook;
use nodeward_model::text::Text;
use nodeward_policies::{DefaultPolicy, EditStage, Running};
use serde_json::Value;

use super::flags::Config;
use super::input::Objects;
use super::planner::{Cidr, ClusterSnapshot, JOB, PolicyOrWhyNot, UnapprovedRange};
use super::stored::read_ledger;
use super::{CidrJob, explain, plan};
use crate::{Context, DryRun, DryRunError, Job, JobHook, PlanSection, Section};

/// What `plan` and `explain` need to decide as the controller would.
pub struct CidrDryRun {
    pub objects: Objects,
    pub snapshot: ClusterSnapshot,
    /// The ClusterCIDRs that have gone missing.
    pub unapproved: Vec<UnapprovedRange>,
    pub policy: Running<Cidr>,
    /// Whether the command is an audit, which also reports on a cluster that has no range.
    pub is_audit: bool,
}

impl CidrDryRun {
    pub async fn new(context: &Context) -> Result<Self, DryRunError> {
        let (objects, snapshot, unapproved) = read(context).await?;
        let name = &snapshot.policy;
        let policy_set =
            context.policy_set::<Cidr>(EditStage::After, |other| *other == **name).await;
        let policy = policy_set[name].running(name).cloned();
        Ok(Self { objects, snapshot, unapproved, policy, is_audit: context.is_audit })
    }

    /// Calls `decide` with an instance of the policy, or with the reason why there is none.
    pub fn with_policy<T>(&self, decide: impl FnOnce(PolicyOrWhyNot) -> T) -> T {
        match &self.policy {
            Ok(loaded) => decide(Ok(&mut loaded.batch())),
            Err(why) => decide(Err(why)),
        }
    }
}

impl DryRun for CidrDryRun {
    fn is_in_use(&self) -> bool {
        !self.snapshot.view.ranges.is_empty()
            || !self.objects.cluster_cidrs.is_empty()
            || !self.unapproved.is_empty()
    }

    fn plan(&self) -> PlanSection {
        plan::section(self)
    }

    fn explain(&self, node: &Arc<Node>, _: Option<&str>) -> Option<Section> {
        let it = self.with_policy(|policy| explain::explain(self, node, policy));
        let section = Section::new(CidrJob::NAME, explain::text(&node.name, &it), it);
        Some(Section { is_optional: true, ..section })
    }

    fn policies_asked(&self, _: &Node) -> Vec<(&'static str, Text)> {
        Vec::from_iter(self.is_in_use().then(|| (Cidr::NAME, self.snapshot.policy.clone())))
    }
}

impl JobHook for Cidr {
    type Job = CidrJob;
    const NEEDS: &'static str = "a Node, and a ClusterCIDR or --cluster-cidr";
    const CEL_KEYS: &'static [&'static str] = &["range"];

    fn default_policy(config: &Config) -> &DefaultPolicy {
        &config.policy
    }

    async fn snapshot(context: &Context) -> Result<Option<ClusterSnapshot>, DryRunError> {
        let (_, snapshot, _) = read(context).await?;
        Ok(Some(snapshot))
    }

    /// Which blocks are free depends on every node.
    fn case_filter(_: &ClusterSnapshot, _: &Node) -> impl Fn(&Value) -> bool {
        |object| object["kind"] != "BrakeLedger"
    }
}

/// Reads the inputs, and brings the ledger up to date as the start of a pass does.
async fn read(
    context: &Context,
) -> Result<(Objects, ClusterSnapshot, Vec<UnapprovedRange>), DryRunError> {
    let (source, config) = (&context.source, context.config::<CidrJob>());
    // As in the controller, the ledger comes before the Nodes, so that a claim that is retired
    // meanwhile shows on its Node.
    let stored = source.get::<AddressLedger>(SINGLETON).await?;
    let stored = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())?;
    let objects = Objects::read(&source.whole()).await?;
    let view = objects.view(config).map_err(|error| DryRunError::Job(error.into()))?;

    let mut ledger = stored.settled(&[], &view.nodes, objects.now);
    // Whether the CRD has gone matters only to how long a hold lasts.
    ledger.note_ranges(&view, true, objects.now);
    let mut brake = source.brake(JOB).await?.unwrap_or_default();
    let unapproved = ledger.review(&mut brake, &source.approvals);
    let (policy, only) = (config.policy_name.clone(), context.only.as_deref().map(Into::into));
    Ok((objects, ClusterSnapshot { view: view.into(), ledger, policy, only }, unapproved))
}

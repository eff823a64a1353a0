//! The pass that the job would make, for commands.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use nodeward_api::{NodeFeature, NodeFeatureGroup, NodeFeatureRule, Problem};
use nodeward_model::brake::Brake;
use nodeward_model::node::{Node, Uid};
use nodeward_model::policy::Hook;
use nodeward_model::text::Text;
use nodeward_policies::{DefaultPolicy, EditStage, PolicySet, PolicyState, ReadSpec};
use nodeward_runtime::ApiError;
use serde_json::Value;

use super::flags::Config;
use super::input::{Objects, availabilities_with};
use super::planner::{
    ClusterSnapshot, Dependents, JOB, KEY_FLAPPING, Key, LabelPlanner, Labels, Plan,
    PolicyAvailability, View, has_tracked_keys,
};
use super::search::Search;
use super::{LabelsJob, explain, missing, plan, stored};
use crate::{Context, DryRun, DryRunError, Job, JobHook, PlanSection, Section};

/// One plan for all nodes, with what it was made from.
#[derive(Default)]
pub struct LabelsDryRun {
    pub view: View,
    pub policy_set: PolicySet<Labels>,
    pub planner: LabelPlanner,
    pub plan: Plan,
    brake: Brake,
    /// The keys that the controller has frozen, which only it can know.
    pub frozen: Vec<Problem>,
    /// The changes that the cluster would have without the files, if those change something.
    pub changes_without_files: Option<HashSet<(Uid, Key, Option<Text>)>>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot tell what depends on the keys of a wide change")]
struct SearchFailed(#[source] ApiError);

impl LabelsDryRun {
    /// Plans one pass. Returns None if nothing in the cluster or the files concerns labels.
    pub async fn new(context: &Context) -> Result<Option<Self>, DryRunError> {
        if context.is_disabled::<LabelsJob>() && !is_edited(context) {
            return Ok(None);
        }
        // A fleet's features take long to list. Whether a change is held depends on every node, so
        // one node will do only if nothing on it is to change.
        if let Some(node) = context.only.as_deref().filter(|_| context.source.documents.is_empty())
            && let Some(alone) = Self::of_nodes(context, Some(node)).await?
            && alone.changes().is_empty()
        {
            return Ok(Some(alone));
        }
        Self::of_nodes(context, None).await
    }

    /// Plans as a controller that took over now would.
    async fn of_nodes(context: &Context, only: Option<&str>) -> Result<Option<Self>, DryRunError> {
        let (source, config) = (&context.source, context.config::<LabelsJob>());
        let objects = Objects::read(&source.whole(), config, only).await?;
        let rules = ReadSpec::of_nfd(&config.options.namespace);
        if objects.features.is_empty()
            && !context.policies.has(Labels::NAME, EditStage::After)
            && !objects.nodes.iter().any(|node| has_tracked_keys(node, &config.options))
            && context.policies.reads(&rules, EditStage::After).await?.values().all(Vec::is_empty)
        {
            return Ok(None);
        }

        let planner = LabelPlanner::new(config.options.clone(), false);
        let planner = if context.only.is_some() { planner.explaining() } else { planner };
        let mut run = Self { planner, ..Self::default() };
        match (source.brake(JOB).await?, &source.status.labels) {
            (Some(brake), _) => run.brake = brake,
            (None, Some(status)) => stored::resume(&mut run.brake, status),
            (None, None) => {}
        }
        let problems = source.status.labels.iter().flat_map(|status| &status.problems);
        run.frozen = problems.filter(|problem| problem.reason == KEY_FLAPPING).cloned().collect();

        // Planning the cluster first also tells the planner which rule each key comes from now.
        if source.client.is_some() && is_edited(context) {
            let before = Objects::read(&source.cluster_alone(), config, only).await?;
            run.load(context, before, EditStage::Before).await;
            run.changes_without_files = Some(run.changes());
        }
        run.load(context, objects, EditStage::After).await;
        // A search can show a hold, whose other keys are then looked for too.
        while !run.plan.search.is_empty() {
            run.planner.record_search(search(context, run.plan.search.clone()).await?, source.now);
            run.replan(context, false);
        }
        Ok(Some(run))
    }

    /// Loads the policies, and plans for these objects.
    async fn load(&mut self, context: &Context, objects: Objects, stage: EditStage) {
        self.view = objects.view(context.config::<LabelsJob>());
        self.policy_set = context.policy_set(stage, |_| true).await;
        let third_party_counts = self.planner.third_party_counts(&self.view);
        for (kind, present) in missing::present(third_party_counts, &self.policy_set) {
            context.source.track_kind(&mut self.brake, &kind, &present).await;
        }
        self.view.missing = missing::by_policy(&self.brake, &self.policy_set);
        self.view.approvals.clone_from(&context.source.approvals);
        self.replan(context, true);
    }

    /// Plans again. `is_new` says that the policies are not those of the last plan.
    fn replan(&mut self, context: &Context, is_new: bool) {
        let availabilities =
            availabilities_with(&self.policy_set, |_, loaded| PolicyAvailability::Ready {
                policy: Box::new(loaded.batch()),
                is_new,
                should_stop: Box::new(|| false),
            });
        self.plan =
            self.planner.plan(&self.view, availabilities, &mut self.brake, context.source.now);
    }

    /// Returns every change that is wanted, whether or not it is held.
    fn changes(&self) -> HashSet<(Uid, Key, Option<Text>)> {
        let writes = self.planner.entries().flat_map(|entry| &entry.write);
        let changes = writes.flat_map(|write| {
            write.changes().map(|(it, _)| (write.node().uid.clone(), it.key.clone(), it.to.clone()))
        });
        changes.collect()
    }

    /// Returns the error of each policy that failed to load.
    pub fn policy_errors(&self) -> Vec<String> {
        let errors = self.policy_set.values().filter_map(|state| match state {
            PolicyState::Started(Err(why)) => Some(why.clone()),
            _ => None,
        });
        errors.collect()
    }
}

impl DryRun for LabelsDryRun {
    fn plan(&self) -> PlanSection {
        plan::section(self)
    }

    fn explain(&self, node: &Arc<Node>, rule: Option<&str>) -> Option<Section> {
        let it = explain::explain(self, &node.name, rule)?;
        Some(Section::new(LabelsJob::NAME, explain::text(&node.name, &it), it))
    }

    fn policies_asked(&self, _: &Node) -> Vec<(&'static str, Text)> {
        self.policy_set.keys().map(|name| (Labels::NAME, name.clone())).collect()
    }

    fn relabelled(&self) -> Option<Vec<Arc<Node>>> {
        let nodes = self.planner.entries().map(|entry| match &entry.write {
            Some(write) if entry.is_selected => Arc::new(write.relabelled()),
            _ => entry.node.clone(),
        });
        Some(nodes.collect()).filter(|nodes| *nodes != *self.view.nodes)
    }
}

impl JobHook for Labels {
    type Job = LabelsJob;
    const NEEDS: &'static str = "a Node";
    const CEL_KEYS: &'static [&'static str] =
        &["labels", "annotations", "taints", "extendedResources"];

    fn default_policy(config: &Config) -> &DefaultPolicy {
        &config.nfd
    }

    async fn snapshot(context: &Context) -> Result<Option<ClusterSnapshot>, DryRunError> {
        let config = context.config::<LabelsJob>();
        // A case may name one node, and a candidate is still compared on all of its nodes.
        let only = context.only.as_deref().filter(|_| context.source.documents.is_empty());
        let objects = Objects::read(&context.source.whole(), config, only).await?;
        let (view, options) = (objects.view(config).into(), config.options.clone());
        Ok(Some(ClusterSnapshot { view, options, is_explaining: true }))
    }

    fn case_filter(_: &ClusterSnapshot, node: &Node) -> impl Fn(&Value) -> bool {
        |object| match object["kind"].as_str() {
            Some("Node") => object["metadata"]["name"] == *node.name,
            Some("NodeFeature") => {
                object["metadata"]["labels"][NodeFeature::NODE_LABEL] == *node.name
            }
            kind => kind == Some("Namespace"),
        }
    }
}

/// Whether the command was given a policy, a rule, a group or features.
fn is_edited(Context { source, policies, .. }: &Context) -> bool {
    let features = source.of_kind::<NodeFeature>();
    let rules = source.of_kind::<NodeFeatureRule>().chain(source.of_kind::<NodeFeatureGroup>());
    features.chain(rules).next().is_some()
        || policies.candidates().any(|it| it.hook == Labels::NAME)
}

async fn search(context: &Context, keys: BTreeSet<Key>) -> Result<Dependents, DryRunError> {
    let source = &context.source;
    let mut search = Search::new(keys, &context.config::<LabelsJob>().options);
    for document in &source.documents {
        if search.add(&document.kind, &document.json) {
            source.kinds_read.borrow_mut().insert(document.kind.clone());
        }
    }
    if let Some(client) = source.client.clone() {
        let found = search.in_cluster(client).await;
        search = found.map_err(|error| DryRunError::Job(SearchFailed(error).into()))?;
    }
    Ok(search.0)
}

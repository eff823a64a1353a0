//! The pass that the job would make, for commands.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_api::{Problem, RolloutLedger, SINGLETON, SriovNetwork, SriovNetworkNodePolicy};
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::node::Node;
use nodeward_model::text::Text;
use nodeward_output as output;
use nodeward_runtime::source::{Object, Source};

use super::dependents::Search;
use super::flags::Config;
use super::input::{Objects, policies, read_ledger};
use super::networks::{self, Networks};
use super::plan::Change;
use super::planner::{Drains, JOB, Ledger, Rollout, View, rollout};
use super::status::Summary;
use super::{SriovJob, explain, plan};
use crate::drain::pauses::reported_results;
use crate::drain::planner::Pod;
use crate::{Context, DryRun, DryRunError, Job, PlanSection, Section, drain};

/// The SR-IOV job's next pass, as `plan` and `explain` show it.
pub struct SriovDryRun {
    pub view: View,
    /// The controller's next pass.
    pub rollout: Rollout,
    pub problems: Vec<Problem>,
    pub network_changes: Vec<String>,
    inputs: Inputs,
}

/// All that a pass starts from.
#[derive(Clone)]
struct Inputs {
    config: Config,
    objects: Objects,
    ledger: Ledger,
    brake: Brake,
    drains: Drains,
    approvals: Approvals,
}

impl SriovDryRun {
    /// None if there is no policy, no node has VFs of ours, and the networks need nothing.
    pub async fn new(context: &Context) -> Result<Option<Self>, DryRunError> {
        let (source, config) = (&context.source, context.config::<SriovJob>());
        if source.client.is_some() {
            if context.is_disabled::<SriovJob>() {
                return Ok(None);
            }
            let namespace = &config.policy_namespace;
            let mut written = source.of_kind::<SriovNetworkNodePolicy>();
            if let Some(stray) = written.find(|it| !["", namespace].contains(&&*it.namespace)) {
                let why = format!(
                    "policies are read only from the namespace {namespace}; see --sriov-namespace"
                );
                return Err(stray.error(why).into());
            }
        }
        let objects =
            Objects::read(&source.whole(), config, reported_results(source).await?).await?;
        let has_vfs = objects.states.iter().map(|it| &it.state).any(|state| {
            !state.desired.configuration.interfaces.is_empty()
                || state.report.interfaces.iter().any(|pf| pf.owned)
        });
        let networks = Networks::read(&source.whole(), config).await?;
        let (writes, notices) =
            networks.plan(&for_networks(context), &objects, &Default::default());
        if objects.written_policies().count() + writes.len() + notices.len() == 0 && !has_vfs {
            return Ok(None);
        }

        let stored = source.get::<RolloutLedger>(SINGLETON).await?;
        let ledger = read_ledger(&stored.map(|it| it.spec).unwrap_or_default())?;
        let mut drains = Drains::default();
        // A user who has no use for drains may not be allowed to read their ledger.
        if !objects.pools.is_empty() || objects.states.iter().any(|it| it.demand().is_some()) {
            let slots = drain::stored_ledger(source).await?.slots;
            drains.holders = slots.into_iter().map(|slot| slot.node).collect();
        }
        let mut brake = source.brake(JOB).await?.unwrap_or_default();
        source.track_kind(&mut brake, &policies(config), &objects.present_policies()).await;
        let (config, approvals) = (config.clone(), source.approvals.clone());
        let mut run = Self::from(Inputs { config, objects, ledger, brake, drains, approvals });
        run.network_changes = writes.iter().map(networks::describe).collect();
        run.problems.extend(notices.iter().map(Problem::from));
        run.find_dependents(context).await?;
        Ok(Some(run))
    }

    /// Adds to each hold the pods that request its resource.
    async fn find_dependents(&mut self, context: &Context) -> Result<(), DryRunError> {
        for held in &mut self.rollout.holds {
            let search = Search::new(held, &self.view);
            let written = context.source.files_alone().list::<Pod>(Pod::all()).await?;
            held.hold.dependents.extend(search.among(written.iter().map(|pod| &**pod)));
            let Some(client) = &context.source.client else { continue };
            match search.run(client.clone()).await {
                Ok(users) => held.hold.dependents.extend(users),
                Err(error) => {
                    output::warn(&format!("the pods that depend on a hold are not shown: {error}"))
                }
            }
        }
        Ok(())
    }
}

/// With nothing but files and no `--sriov-namespace`, the networks are taken to be in that namespace, as
/// the policies are.
fn for_networks(context: &Context) -> Config {
    let (source, mut config) = (&context.source, context.config::<SriovJob>().clone());
    let is_known = source.client.is_some()
        || source.status.controller.is_some()
        || config.flags.sriov_namespace.is_some();
    if let Some(first) =
        source.of_kind::<SriovNetwork>().find(|it| !is_known && !it.namespace.is_empty())
    {
        config.policy_namespace.clone_from(&first.namespace);
    }
    config
}

impl From<Inputs> for SriovDryRun {
    fn from(inputs: Inputs) -> Self {
        let Inputs { config, objects, ledger, brake, drains, approvals } = &inputs;
        let mut view = objects.view_without_nodes(
            config,
            ledger,
            BTreeMap::new(),
            drains.clone(),
            approvals.clone(),
        );
        view.set_nodes(objects.nodes.to_vec(), objects.states.iter().map(|it| &it.state));
        let rollout = rollout(&view, ledger, &mut brake.clone(), objects.now);
        let Summary { faults, remarks, .. } = Summary::new(
            config.mode,
            config.has_drains,
            objects.written_policies(),
            &view,
            &rollout,
        );
        let problems = faults.iter().chain(&remarks).map(Problem::from).collect();
        Self { view, rollout, problems, network_changes: Vec::new(), inputs }
    }
}

impl DryRun for SriovDryRun {
    fn plan(&self) -> PlanSection {
        plan::section(self)
    }

    fn explain(&self, node: &Arc<Node>, _: Option<&str>) -> Option<Section> {
        let it = explain::explain(self, node)?;
        Some(Section::new(SriovJob::NAME, explain::text(&node.name, &it), it))
    }

    fn effects(&self, relabelled: &[Arc<Node>]) -> Vec<(String, Text)> {
        let mut inputs = self.inputs.clone();
        inputs.objects.nodes = relabelled.iter().cloned().collect();
        let mut effects = Vec::new();
        for (old, new) in self.rollout.nodes.iter().zip(&Self::from(inputs).rollout.nodes) {
            let anyway = Change::from(old).steps;
            let added = Change::from(new).steps.into_iter().filter(|step| !anyway.contains(step));
            effects.extend(added.map(|step| (step, new.node.name.clone())));
        }
        effects
    }
}

//! A cluster whose nodes have one PF each, and are all in the pool `all`.

use std::sync::Arc;

use nodeward_jobs::drain::planner::{Pool, RETRY};
use nodeward_jobs::sriov::planner::{
    Ledger, NodeRolloutState, NodeState, Policy, Revision, Rollout, View, rollout,
};
use nodeward_model::UnixTime;
use nodeward_model::brake::Brake;
use nodeward_model::node::Node;
use nodeward_nodestate::{DesiredState, Disruption, Need, Pf, Report, SyncStatus, Vf};
use serde_json::{Value, json};

pub struct Cluster {
    pub view: View,
    pub ledger: Ledger,
    pub brake: Brake,
    pub now: UnixTime,
}

/// The policy `fast`, for nodes with the label `sriov=yes`. `more` goes into its spec.
pub fn fast(vfs: u32, more: Value) -> Policy {
    let mut spec = json!({"resourceName": "fast", "numVfs": vfs, "nodeSelector": {"sriov": "yes"}, "nicSelector": {"pfNames": ["eth0"]}});
    more.as_object().into_iter().flatten().for_each(|(field, value)| spec[field] = value.clone());
    Policy::read(spec["name"].as_str().unwrap_or("fast"), &spec).unwrap()
}

fn pf(num_vfs: u32) -> Pf {
    Pf {
        pci_address: "0000:01:00.0".into(),
        name: "eth0".into(),
        link_type: Pf::ETHERNET.into(),
        link_admin_state: Pf::UP.into(),
        mtu: 1500,
        total_vfs: 8,
        owned: num_vfs > 0,
        vfs: (0..num_vfs)
            .map(|vf_id| Vf { vf_id, driver: "iavf".into(), ..Vf::default() })
            .collect(),
        num_vfs,
        ..Pf::default()
    }
}

impl Cluster {
    /// Each node has two VFs of `fast`.
    pub fn of<N: AsRef<str>>(names: impl IntoIterator<Item = N>) -> Self {
        let view = View { pools: vec![Pool::named("all").into()], ..View::default() };
        let mut cluster =
            Self { view, ledger: Ledger::default(), brake: Brake::default(), now: 1_000_000 };
        names.into_iter().for_each(|name| cluster.join(name.as_ref()));
        cluster.want([fast(2, json!({}))]);
        cluster.roll();
        cluster
    }

    pub fn join(&mut self, name: &str) {
        let labels = [("sriov", "yes"), ("name", name)].into_iter().collect();
        let node =
            Node { name: name.into(), uid: name.into(), is_ready: true, labels, ..Node::default() };
        self.view.nodes.push(node.into());
        self.view.nodes.sort_by_key(|node| node.name.clone());
        let report =
            Report { boot_id: "boot".into(), interfaces: vec![pf(0)], ..Report::default() };
        self.view.states.insert(
            name.into(),
            NodeState { name: name.into(), report, ..NodeState::default() }.into(),
        );
    }

    pub fn delete(&mut self, name: &str) {
        self.view.nodes.retain(|node| *node.name != *name);
        self.view.states.remove(name);
        self.view.drains.holders.remove(name);
    }

    pub fn want(&mut self, policies: impl IntoIterator<Item = Policy>) {
        self.view.target = Revision::new(policies.into_iter().collect()).into();
        self.view.revisions.insert(self.view.target.name.clone(), self.view.target.clone());
    }

    pub fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.view.nodes.iter_mut().find(|node| *node.name == *name).unwrap())
    }

    pub fn state(&mut self, name: &str) -> &mut NodeState {
        Arc::make_mut(self.view.states.get_mut(name).unwrap())
    }

    pub fn retry(&mut self, name: &str) {
        self.now += 1;
        let time = jiff::Timestamp::from_second(self.now).unwrap().to_string();
        self.node(name).annotations = [(RETRY, &*time)].into_iter().collect();
    }

    /// One pass. The ledger goes through JSON, as it does when the leader changes.
    pub fn pass(&mut self) -> Rollout {
        let planned = rollout(&self.view, &self.ledger, &mut self.brake, self.now);
        self.ledger = serde_json::from_value(json!(planned.ledger)).unwrap();
        for outcome in &planned.nodes {
            if let Some(desired) = &outcome.desired {
                self.state(&outcome.node.name).desired = desired.clone();
            }
        }
        planned
    }

    /// Runs passes for ten seconds, and returns the last.
    pub fn wait(&mut self) -> Rollout {
        for _ in 0..10 {
            self.pass();
            self.now += 1;
        }
        self.pass()
    }

    /// Has every agent apply what it is given, until nothing more is.
    pub fn roll(&mut self) -> Rollout {
        for _ in 0..3 {
            self.wait();
            self.view.states.clone().keys().for_each(|name| self.applies(name));
        }
        self.pass()
    }

    pub fn stage(&mut self, name: &str) -> NodeRolloutState {
        self.pass().nodes.into_iter().find(|it| *it.node.name == *name).unwrap().stage
    }

    /// The VF count in each node's spec.
    pub fn given(&self) -> Vec<u32> {
        self.view.states.values().map(|state| count(&state.desired)).collect()
    }

    fn reports(&mut self, name: &str, sync: SyncStatus) -> &mut NodeState {
        let state = self.state(name);
        state.report.digest.clone_from(&state.desired.configuration.digest);
        state.report.retry.clone_from(&state.desired.retry);
        (state.report.sync_status, state.report.need) = (Some(sync), None);
        state
    }

    pub fn applies(&mut self, name: &str) {
        let NodeState { desired, report, .. } = self.reports(name, SyncStatus::Succeeded);
        (report.applied_digest, report.interfaces) =
            (report.digest.clone(), vec![pf(count(desired))]);
    }

    pub fn asks_for_drain(&mut self, name: &str) {
        self.reports(name, SyncStatus::InProgress).report.need = Some(Need {
            spared_resources: Vec::new(),
            token: "token".into(),
            scope: Disruption::SriovPods,
            reason: String::new(),
            for_spec: true,
            since: jiff::Timestamp::default(),
        });
    }

    pub fn fails(&mut self, name: &str) {
        self.reports(name, SyncStatus::Failed).report.last_sync_error = "no luck".into();
    }

    /// Its NodeState is deleted, and its agent makes another.
    pub fn loses_state(&mut self, name: &str) {
        let old = self.view.states.remove(name).unwrap();
        self.pass();
        let report = Report {
            boot_id: "boot".into(),
            interfaces: old.report.interfaces.clone(),
            ..Report::default()
        };
        self.view.states.insert(
            name.into(),
            NodeState { name: name.into(), report, ..NodeState::default() }.into(),
        );
    }
}

fn count(desired: &DesiredState) -> u32 {
    desired.configuration.interfaces.first().map_or(0, |spec| spec.num_vfs)
}

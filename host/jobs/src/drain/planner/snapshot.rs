//! Evaluates a `drain-order` policy. If a pool has no node waiting, the evaluation assumes that all
//! of its nodes are to be drained.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use nodeward_model::UnixTime;
use nodeward_model::evaluation::{Effect, Evaluate};
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::text::Text;

use super::hook::{Action, Directive};
use super::{Answer, ConfirmedEmpty, Demand, DrainOrder, Ledger, Pool, Request, View, plan};

/// The inputs of one pass, on which a new version of a policy can be tried.
#[derive(Debug)]
pub struct ClusterSnapshot {
    pub view: Arc<View>,
    pub ledger: Ledger,
    pub now: UnixTime,
}

impl View {
    /// As if these pools were unpaused and their windows open.
    fn open(&mut self, is_meant: impl Fn(&Pool) -> bool) {
        for pool in self.pools.iter_mut().filter(|pool| is_meant(pool)) {
            *pool = Pool { pauses: Vec::new(), windows: Vec::new(), ..Pool::clone(pool) }.into();
        }
    }

    /// As if every node of these pools were asked for, and they were unpaused and their windows open.
    pub fn suppose(&mut self, is_meant: impl Fn(&Pool) -> bool, now: UnixTime) {
        self.open(&is_meant);
        for node in self
            .nodes
            .iter()
            .filter(|node| Pool::of(node, &self.pools).is_some_and(|pool| is_meant(pool)))
        {
            let demand = Demand {
                token: node.name.clone(),
                node: node.name.clone(),
                since: now,
                ..Demand::default()
            };
            self.demands.entry(node.name.clone()).or_insert_with(|| vec![demand]);
        }
    }
}

impl ClusterSnapshot {
    /// Returns the request that a pass would make for each pool, before any policy has held a node back.
    fn questions(&self, view: &View) -> Vec<Arc<Request>> {
        let asked = RefCell::default();
        let mut policies =
            |name: &str| Ok(Box::new(RequestRecorder(name.into(), &asked)) as Box<dyn Policy<_>>);
        plan(view, &self.ledger, &ConfirmedEmpty::new(), &mut policies, self.now);
        asked.take()
    }
}

/// A policy that only records what it is asked.
struct RequestRecorder<'a>(Text, &'a RefCell<Vec<Arc<Request>>>);

impl Policy<DrainOrder> for RequestRecorder<'_> {
    fn name(&self) -> &Text {
        &self.0
    }

    /// Fails, so that the pool's other policies are not asked.
    fn decide(&mut self, request: &Arc<Request>) -> Result<Answer, Fault> {
        self.1.borrow_mut().push(request.clone());
        Err(Fault::Failed(String::new()))
    }
}

/// Returns a policy's position among the pool's policies.
fn rank(pool: &Pool, name: &str) -> Option<usize> {
    pool.policies.iter().position(|other| **other == *name)
}

impl Evaluate for DrainOrder {
    type Snapshot = ClusterSnapshot;

    /// Pods are not watched while nothing is drained.
    fn is_whole(snapshot: &ClusterSnapshot) -> bool {
        snapshot.view.workloads.is_some() || snapshot.view.pools.is_empty()
    }

    /// For the pools that name the policy or, if none does, for all.
    fn requests(snapshot: &ClusterSnapshot, name: &str) -> Vec<Arc<Request>> {
        let mut view = View::clone(&snapshot.view);
        view.workloads.get_or_insert_default();
        let busy = |view: &View| -> HashSet<_> {
            snapshot.questions(view).iter().map(|request| request.pool.name.clone()).collect()
        };
        // A pool that is paused or closed is asked about the nodes that wait for it to open.
        let open = busy(&view);
        view.open(|pool| !open.contains(&pool.name));
        let busy = busy(&view);
        view.suppose(|pool| !busy.contains(&pool.name), snapshot.now);

        let is_named = view.pools.iter().any(|pool| rank(pool, name).is_some());
        let mut requests = snapshot.questions(&view);
        requests.retain(|request| !is_named || rank(&request.pool, name).is_some());
        requests
    }

    fn effect(
        _: &ClusterSnapshot,
        name: &str,
        request: &Arc<Request>,
        answer: Answer,
    ) -> Result<Effect, String> {
        let is_first = rank(&request.pool, name).unwrap_or(0) == 0;
        let is_about_all = answer.warning_count >= request.waiting.len().max(1);
        let (mut effect, mut number) =
            (Effect::with_warning(answer.warning.clone(), is_about_all), 0);
        let checked = request.check_answer(answer);
        for (_, Directive { node, action, reason, until }) in checked.directives {
            let until = until.and_then(|until| Timestamp::from_second(until).ok());
            let why = until.iter().fold(reason, |reason, until| format!("{reason}, until {until}"));
            match action {
                Action::Go if !is_first => {}
                Action::Go => {
                    number += 1;
                    effect.decide(format!("{node} goes as number {number}"), why);
                }
                Action::Wait => _ = effect.decide(format!("{node} waits"), why),
                Action::LetFinish => _ = effect.decide(format!("{node} lets its pods finish"), why),
            }
        }
        for index in checked.unnamed.into_iter().filter(|_| is_first) {
            effect.decide(
                format!("{} waits", request.members[index].node.name),
                "the policy does not name it",
            );
        }
        effect.remarks.extend(
            checked.unknown_nodes.iter().map(|node| format!("ignored: {node} was not asked about")),
        );
        Ok(effect)
    }

    fn rival(_: &ClusterSnapshot, name: &str, request: &Arc<Request>) -> Option<Text> {
        let other = request.pool.policies.iter().find(|other| ***other != *name);
        other.filter(|_| rank(&request.pool, name).unwrap_or(0) == 0).cloned()
    }
}

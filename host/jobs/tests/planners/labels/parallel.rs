//! A policy that tells all nodes apart is called on several instances.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

const NODES: usize = 1000;

/// It labels each node with its name. Its parallel instances run out of memory on one node.
struct Divisible<'a> {
    name: Text,
    is_part: bool,
    too_large: &'a str,
    /// The calls to the policy itself, and to its parallel instances.
    calls: &'a [AtomicUsize; 2],
}

impl Policy<Labels> for Divisible<'_> {
    fn name(&self) -> &Text {
        &self.name
    }

    fn decide(&mut self, request: &Request) -> Result<Answer, Fault> {
        self.calls[usize::from(self.is_part)].fetch_add(1, Relaxed);
        if self.is_part && *request.node.name == *self.too_large {
            return Err(Fault::OutOfMemory(1));
        }
        let mut answer = Answer::default();
        answer.has_read_node = true;
        answer.set(Kind::Label, KEY, &request.node.name, "").map(|()| answer)
    }

    fn split(&self) -> Vec<Box<dyn Policy<Labels> + Send + '_>> {
        let part = |_| Box::new(Self { name: self.name.clone(), is_part: true, ..*self }) as _;
        (0..3).map(part).collect()
    }
}

/// Plans until every node has its answer, and returns the calls of each sort and the passes.
fn plan(too_large: &str, calls_in_a_pass: usize) -> ([usize; 2], usize) {
    let (mut cluster, calls) = (Cluster::new((0..NODES).map(|n| node(n, &[]))), Default::default());
    for pass in 1.. {
        let mut allowed = 0..calls_in_a_pass;
        let plan = cluster.plan_as(PolicyAvailability::Ready {
            policy: Box::new(Divisible {
                name: "nfd".into(),
                is_part: false,
                too_large,
                calls: &calls,
            }),
            is_new: pass == 1,
            should_stop: Box::new(|| allowed.next().is_none()),
        });
        if plan.unfinished.is_empty() {
            assert_eq!((plan.writes.len(), plan.problems.len()), (NODES, 0));
            return (calls.map(AtomicUsize::into_inner), pass);
        }
        assert!(plan.writes.is_empty());
    }
    unreachable!()
}

#[test]
fn each_node_is_asked_about_once_and_most_on_further_instances() {
    assert_eq!(plan("", NODES), ([128, NODES - 128], 1));
}

#[test]
fn a_call_that_fails_on_a_further_instance_is_repeated_on_the_policy_itself() {
    let ([own, further], _) = plan("0500", 2 * NODES);
    assert!(own > 128 && own + further == NODES + 1, "{own} and {further}");
}

#[test]
fn a_pass_that_is_stopped_keeps_the_answers_of_every_instance() {
    let ([own, further], _) = plan("", 130);
    assert_eq!(own + further, NODES);
}

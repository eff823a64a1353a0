//! The `health` interface.

use std::cell::RefCell;

use super::fixtures::health::FakeRequest;
use super::fixtures::pod::FakePod;
use super::nodes::Node;

/// The question that a `node-health` policy answers, which is about one node of a pool.
#[derive(Debug)]
pub struct Request(pub(crate) FakeRequest);

impl Request {
    pub fn node(&self) -> Node {
        Node(self.0.node.clone().into())
    }

    pub fn pool_name(&self) -> String {
        self.0.pool.clone()
    }

    /// The time. A policy that reads it is asked again after a minute, or sooner if it says so.
    pub fn now(&self) -> f64 {
        self.0.now
    }

    /// Every pod on the node, by namespace and name. The host watches all the cluster's pods for
    /// as long as a policy calls this.
    pub fn pods(&self) -> Vec<Pod> {
        self.0.pods.values().cloned().map(Pod).collect()
    }
}

/// A pod that is bound to the node.
#[derive(Debug)]
pub struct Pod(FakePod);

impl Pod {
    super::define_pod_getters!();
}

/// The node is fit unless a policy says otherwise.
#[derive(Debug)]
pub struct Answer(pub(crate) RefCell<Decision>);

/// What a policy has said about a node.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// Why the node is unfit, or None if the policy has found nothing wrong.
    pub unfit: Option<String>,
    /// The earliest time at which the policy wants to be asked again.
    pub check_again: Option<f64>,
    pub warnings: Vec<String>,
}

impl Answer {
    /// Says that the node is unfit, and why. The first reason is kept.
    pub fn unfit(&self, reason: &str) {
        self.0.borrow_mut().unfit.get_or_insert_with(|| reason.into());
    }

    /// Asks to be called again at this time, even if nothing has changed.
    pub fn check_again(&self, at: f64) {
        let earliest = &mut self.0.borrow_mut().check_again;
        *earliest = Some(earliest.map_or(at, |other| other.min(at)));
    }

    /// Reports that a part of the check has failed. Unless the node is found unfit, that counts as
    /// an error.
    pub fn warn(&self, message: &str) {
        self.0.borrow_mut().warnings.push(message.into());
    }
}

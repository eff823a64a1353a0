//! *honest*: what is stuck shows in a condition, and a status says only what is so.

use std::collections::HashMap;

use serde_json::Value;

use super::timeline::Timeline;
use super::{condition, name, revision, text};

#[derive(Clone, Copy, PartialEq)]
enum NodeIs {
    Schedulable,
    Cordoned,
    Gone,
}

#[derive(Default)]
pub(super) struct Honest {
    nodes: Timeline<NodeIs>,
    /// By UID: the revision at which each request was first seen, and whether it says Drained.
    requests: HashMap<String, (u64, bool)>,
    /// Those that wait for the watch of Nodes to catch up.
    answers: Vec<Answer>,
}

/// A request began to say Drained.
struct Answer {
    node: String,
    asked: u64,
    answered: u64,
}

impl Honest {
    pub fn host_status(object: &Value) -> Option<String> {
        let status = &object["status"];
        let has_holds = |section: &Value| section["holds"][0].is_object();
        let mut policies = status["policies"].as_array().into_iter().flatten();
        let sections = [
            ("CidrDegraded", has_holds(&status["cidr"])),
            ("LabelsDegraded", has_holds(&status["labels"])),
            ("SriovDegraded", has_holds(&status["sriov"])),
            ("PoliciesDegraded", policies.any(has_holds)),
        ];
        let is_silent = |type_| condition(object, type_)["status"] != "True";
        let (type_, _) = sections.into_iter().find(|(type_, holds)| *holds && is_silent(type_))?;
        Some(format!("honest: HostStatus lists a hold, and {type_} is not True"))
    }

    pub fn pool(pool: &Value) -> Option<String> {
        let mut waiting = pool["status"]["waiting"].as_array().into_iter().flatten();
        let stuck = waiting
            .find(|entry| ["BackingOff", "PoolChanged"].iter().any(|it| entry["reason"] == *it))?;
        (condition(pool, "Degraded")["status"] != "True").then(|| {
            format!(
                "honest: pool {} lists {} as stuck, and is not Degraded",
                name(pool),
                stuck["node"]
            )
        })
    }

    pub fn node(&mut self, node: &Value, is_deleted: bool) {
        let state = match (is_deleted, node["spec"]["unschedulable"] == true) {
            (true, _) => NodeIs::Gone,
            (false, true) => NodeIs::Cordoned,
            (false, false) => NodeIs::Schedulable,
        };
        self.nodes.record(&name(node), revision(node), state);
    }

    pub fn request(&mut self, request: &Value, is_deleted: bool) {
        let (uid, now) = (text(&request["metadata"]["uid"]), revision(request));
        let (asked, was_drained) = self.requests.remove(&uid).unwrap_or((now, false));
        let is_drained = request["status"]["phase"] == "Drained";
        if is_drained && !was_drained {
            self.answers.push(Answer {
                node: text(&request["spec"]["nodeName"]),
                asked,
                answered: now,
            });
        }
        if !is_deleted {
            self.requests.insert(uid, (asked, is_drained));
        }
    }

    /// Judges the answers up to which every Node has been seen, or all of them if the watches have caught up.
    pub fn judge(&mut self, has_caught_up: bool) -> Vec<String> {
        let nodes = &self.nodes;
        let due =
            self.answers.extract_if(.., |it| has_caught_up || it.answered <= nodes.complete_to);
        // An answer that was on its way when the Node was deleted speaks of that Node, not of its successor.
        let untrue = due.filter(|Answer { node, asked, answered }| {
            nodes.at(node, *answered) == Some(NodeIs::Schedulable)
                && !nodes.entered(node, NodeIs::Gone, *asked, *answered)
        });
        untrue
            .map(|it| format!("honest: a request said Drained while {} was not cordoned", it.node))
            .collect()
    }
}

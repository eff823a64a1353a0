//! What a `cidr` policy is shown, and its answer as it arrives.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::{Fault, Hook, TextMeter};
use nodeward_model::prefix::Family;

use super::Allocations;

const MAX_CHOICES: usize = 256;
const MAX_NOTES: usize = 16;
const MAX_ANSWER_BYTES: usize = 64 << 10;

/// The hook that chooses where a node's pod CIDRs come from.
#[derive(Debug)]
pub enum Cidr {}

impl Hook for Cidr {
    const NAME: &'static str = "cidr";
    type Request = Request;
    type Answer = Answer;

    fn subject(request: &Request) -> String {
        format!("node {}", request.node.name)
    }

    fn size(request: &Request) -> usize {
        // A range has about ten things to read, and the CIDR of another node has one.
        10 * request.allocations.ranges().len() + request.allocations.cidr_count()
    }

    fn node(request: &Request, _: usize) -> Option<&Node> {
        Some(&request.node)
    }

    fn node_reads(answer: &mut Answer) -> &mut Option<NodeReads> {
        &mut answer.node_reads
    }
}

/// The node that a policy is asked about, and the addresses that are in use at that moment.
#[derive(Clone, Debug)]
pub struct Request {
    pub node: Arc<Node>,
    pub allocations: Arc<Allocations>,
}

/// A policy's answer. Its size is bounded, but its contents have not been checked yet.
#[derive(Debug, Default)]
pub struct Answer {
    pub(super) choices: Vec<Choice>,
    pub(super) wait_reason: String,
    pub(super) notes: Vec<String>,
    pub(super) warning: Option<String>,
    /// It is None if the policy has looked at other nodes too.
    pub node_reads: Option<NodeReads>,
    meter: TextMeter<MAX_ANSWER_BYTES>,
}

/// One range that the policy prefers, as the policy gave it.
#[derive(Debug, Default)]
pub(super) struct Choice {
    pub range: String,
    pub reason: String,
    /// The block lengths that replace the range's own.
    pub lengths: BTreeMap<Family, u8>,
    /// The prefixes that the blocks must lie in, not yet parsed.
    pub within: Vec<String>,
}

impl Answer {
    /// Adds the next choice, and returns its number.
    pub fn prefer(&mut self, range: &str, reason: &str) -> Result<usize, Fault> {
        if self.choices.len() == MAX_CHOICES {
            return Err(Fault::AnswerTooLarge { limit: MAX_CHOICES, unit: "choices" });
        }
        let (range, reason) = (self.meter.admit(range)?, self.meter.admit(reason)?);
        self.choices.push(Choice { range, reason, ..Choice::default() });
        Ok(self.choices.len() - 1)
    }

    /// Sets the reason that is reported if no choice has room.
    pub fn wait(&mut self, reason: &str) -> Result<(), Fault> {
        self.wait_reason = self.meter.admit(reason)?;
        Ok(())
    }

    /// Adds a note. Notes past the first few are dropped, since they change no decision.
    pub fn note(&mut self, message: &str) -> Result<(), Fault> {
        let note = self.meter.admit(message)?;
        if self.notes.len() < MAX_NOTES {
            self.notes.push(note);
        }
        Ok(())
    }

    /// Records a warning. Only the first is kept.
    pub fn warn(&mut self, message: &str) -> Result<(), Fault> {
        self.warning.get_or_insert(self.meter.admit(message)?);
        Ok(())
    }

    pub fn set_block_length(
        &mut self,
        choice: usize,
        family: Family,
        length: u8,
    ) -> Result<(), Fault> {
        self.choices.get_mut(choice).ok_or(Fault::StaleHandle)?.lengths.insert(family, length);
        Ok(())
    }

    pub fn stay_within(&mut self, choice: usize, prefix: &str) -> Result<(), Fault> {
        let prefix = self.meter.admit(prefix)?;
        self.choices.get_mut(choice).ok_or(Fault::StaleHandle)?.within.push(prefix);
        Ok(())
    }
}

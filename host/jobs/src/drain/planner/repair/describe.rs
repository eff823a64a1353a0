//! Describes a repair for its pool's status.

use jiff::Timestamp;
use nodeward_model::text::joined;

use super::node_repair::{Attempt, RepairContext};
use super::{Health, Repair, RepairStep, UnfitNode};

impl Repair {
    /// Says what is wrong with the node, and what is being done about it.
    pub(super) fn describe(&self, it: &RepairContext) -> Option<UnfitNode> {
        let node = &self.node;
        let cause = match (&it.health, &self.current) {
            (_, Some(_)) => &self.cause,
            (Health::Unfit(cause), _) if it.view.is_unfit(it.node) => cause,
            (Health::Unfit(cause), _) if it.rules.is_some() && !it.is_taken_by_others => cause,
            _ => return None,
        };
        let (reason, is_stuck, state) = match (&self.current, it.rules) {
            (Some(Attempt { step, began: None, .. }), _) => {
                ("RepairWaiting", false, format!("it waits to be drained for the step {step}"))
            }
            (Some(Attempt { step: RepairStep::Quarantine, .. }), _) => (
                "Quarantined",
                true,
                format!("it stays drained; once it is mended, run: nodeward retry {node}"),
            ),
            (Some(failed @ Attempt { step, failure: Some(why), .. }), _) => {
                let is_stuck = !self.may_leave(failed, it);
                let hint = if is_stuck {
                    format!("; once it is mended, run: nodeward retry {node}")
                } else {
                    String::new()
                };
                ("RepairStepFailed", is_stuck, format!("the step {step} failed: {why}{hint}"))
            }
            (Some(Attempt { step, .. }), _) => {
                ("Repairing", false, format!("the step {step} is under way"))
            }
            (None, None) => ("Unfit", false, "its pool repairs nothing".into()),
            _ if it.is_taken_by_others => {
                ("Unfit", false, "someone else has it out of service".into())
            }
            _ if it.is_halted => {
                ("RepairHalted", false, "too many nodes are unfit for it to be repaired".into())
            }
            (None, Some(rules)) => match self.next_step(it) {
                Some(step) if it.lacks_run_for(step) => {
                    let why = "needs a valid MaintenanceRun of that name, with no nodeSelector";
                    ("RepairRunMissing", true, format!("the step {step} {why}"))
                }
                Some(step) => {
                    let at = self.unfit_since.unwrap_or(it.now) + it.after() + 1;
                    let at = Timestamp::from_second(at).unwrap_or_default();
                    (
                        "Unfit",
                        false,
                        format!("unless it recovers, it is drained for the step {step} from {at}"),
                    )
                }
                None => {
                    let obstacles = rules.steps.iter().filter_map(|step| it.obstacle(step));
                    let tried = self.tried.iter().map(|step| format!("it has had the step {step}"));
                    let overridden = self.is_overridden.then_some("it was released by force");
                    let why = joined(tried.chain(obstacles.chain(overridden).map(Into::into)));
                    (
                        "NoRepairLeft",
                        true,
                        format!(
                            "no step is left ({why}); to start again, run: nodeward retry {node}"
                        ),
                    )
                }
            },
        };
        Some(UnfitNode {
            node: it.node.clone(),
            reason,
            message: format!("{cause}; {state}"),
            is_stuck,
        })
    }
}

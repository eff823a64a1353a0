//! Chooses which load of each policy is asked. A round asks a policy about every node, and may take
//! several passes. It restarts when an object that the policy reads changes, but only a few times,
//! so that it ends even if those objects keep changing.

use std::collections::BTreeMap;

use nodeward_model::text::Text;
use nodeward_policies::PolicySet;

use super::missing::rules;
use super::planner::Labels;

/// After this many restarts, a round ends with the objects that it has.
const MAX_RESTARTS: u32 = 3;

/// Tracks each policy's round across passes.
#[derive(Default)]
pub(super) struct RoundTracker {
    /// The policies that the last pass asked.
    pub asked: PolicySet<Labels>,
    /// The last load of each policy that could be asked.
    last_running: PolicySet<Labels>,
    /// How often each unfinished round has been restarted.
    restarts: BTreeMap<Text, u32>,
}

impl RoundTracker {
    /// Returns the policies to ask. They are the latest, except where a round may not restart
    /// again.
    pub fn choose(&mut self, mut latest: PolicySet<Labels>) -> PolicySet<Labels> {
        for (name, restarts) in &mut self.restarts {
            let Some((old, new)) = self.asked.get(name).zip(latest.get_mut(name)) else { continue };
            if !new.is_same_version(old) {
                *restarts = 0;
            } else if *restarts == MAX_RESTARTS {
                new.clone_from(old);
            } else if new != old {
                *restarts += 1;
            }
        }
        latest
    }

    /// Whether a person has edited a policy or a rule since the last pass.
    pub fn is_edited(&mut self, policy_set: &PolicySet<Labels>) -> bool {
        let running = policy_set.iter().filter(|(name, state)| state.running(name).is_ok());
        let mut is_edited = false;
        for (name, state) in running {
            let old = self.last_running.insert(name.clone(), state.clone());
            is_edited |= old.is_none_or(|old| {
                !old.is_same_version(state) || rules(name, &old) != rules(name, state)
            });
        }
        self.last_running.retain(|name, _| policy_set.contains_key(name));
        is_edited
    }

    /// Records which policies a pass asked, and which of them did not finish.
    pub fn passed(&mut self, asked: PolicySet<Labels>, unfinished: &[Text]) {
        let restarts = |name: &Text| (name.clone(), self.restarts.get(name).copied().unwrap_or(0));
        (self.restarts, self.asked) = (unfinished.iter().map(restarts).collect(), asked);
    }
}

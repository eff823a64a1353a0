//! A pool's policies taken together.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::fast::{HashMap, HashSet};
use nodeward_model::policy::{self, Policy, Rationale};
use nodeward_model::text::Text;

use super::hook::{Action, Directive};
use super::{Answer, DrainOrder, Request, Wait, earliest};

/// A policy that failed is asked again after this long, since the machine may only have been busy.
pub const RETRY_SECONDS: i64 = 30;

/// Finds a policy by name, or says why it cannot be asked.
pub type Policies<'a> = dyn FnMut(&str) -> Result<Box<dyn Policy<DrainOrder> + 'a>, String> + 'a;

/// The checked answers of a pool's policies, combined. Nodes are indexes into the request's
/// `members`.
#[derive(Debug, Default)]
pub(super) struct PolicyOrder {
    /// The first policy's order, with its reasons.
    pub next: Vec<(usize, Rationale)>,
    /// Candidates that wait, and holders whose pods may finish.
    pub held: HashMap<usize, Wait>,
    /// Each name that a policy gave although it was not asked about that node, with the policy.
    pub unknown_nodes: Vec<(Text, String)>,
    pub again_at: Option<UnixTime>,
}

/// Asks each of the pool's policies, from the last to the first, so that the one which sets the
/// order knows what the others hold back. If one gives no answer, the error says why and when to
/// try again.
pub(super) fn ask(
    mut request: Request,
    policies: &mut Policies,
) -> Result<PolicyOrder, (Wait, Option<UnixTime>)> {
    let mut ordering = PolicyOrder::default();
    for (rank, name) in request.pool.clone().policies.iter().enumerate().rev() {
        let mut policy = policies(name).map_err(|message| {
            (Wait::PolicyUnavailable { reason: "PolicyNotLoaded", message }, None)
        })?;
        let answer =
            policy::ask(&mut *policy, &Arc::new(request.clone()), Ok).map_err(|error| {
                let wait = Wait::PolicyUnavailable {
                    reason: error.fault.reason(),
                    message: error.to_string(),
                };
                (wait, Some(request.now + RETRY_SECONDS))
            })?;

        let CheckedAnswer { directives, unnamed, unknown_nodes } = request.check_answer(answer);
        ordering.unknown_nodes.extend(unknown_nodes.into_iter().map(|node| (name.clone(), node)));
        for (index, Directive { action, reason, until, .. }) in directives {
            match action {
                Action::Go => ordering
                    .next
                    .extend((rank == 0).then(|| (index, Rationale::new(&*policy, &reason)))),
                Action::Wait | Action::LetFinish => {
                    request.held_back.insert(index, (name.clone(), reason));
                    let until = until.map(|until| until.max(request.now + 1));
                    ordering.again_at = earliest(ordering.again_at, until);
                }
            }
        }
        for index in unnamed.into_iter().filter(|_| rank == 0) {
            let reason = "it does not name the node".into();
            // A policy that passes over what others hold back has no reason of its own.
            request.held_back.entry(index).or_insert((name.clone(), reason));
        }
    }
    let held = request.held_back.into_iter();
    ordering.held = held
        .map(|(index, (policy, reason))| (index, Wait::HeldByPolicy { policy, reason }))
        .collect();
    ordering.next.retain(|(index, _)| !ordering.held.contains_key(index));
    Ok(ordering)
}

/// One policy's answer, checked against the nodes that it was asked about.
#[derive(Default)]
pub(super) struct CheckedAnswer {
    /// The first directive for each node, with the node's index in `members`.
    pub directives: Vec<(usize, Directive)>,
    /// The candidates that the policy did not mention.
    pub unnamed: Vec<usize>,
    /// The names that the policy gave although it was not asked about them.
    pub unknown_nodes: Vec<String>,
}

impl Request {
    pub(super) fn check_answer(&self, answer: Answer) -> CheckedAnswer {
        let indexes = |indexes: &[usize]| -> HashMap<&str, usize> {
            indexes.iter().map(|&index| (&*self.members[index].node.name, index)).collect()
        };
        let (waiting, evicting) = (indexes(&self.waiting), indexes(&self.evicting));
        let (mut checked, mut spoken_of) = (CheckedAnswer::default(), HashSet::default());
        for directive in answer.directives {
            let among = if directive.action == Action::LetFinish { &evicting } else { &waiting };
            match among.get(&*directive.node) {
                Some(&index) if spoken_of.insert(index) => {
                    checked.directives.push((index, directive))
                }
                Some(_) => {}
                None => checked.unknown_nodes.push(directive.node),
            }
        }
        checked.unnamed.extend(self.waiting.iter().filter(|index| !spoken_of.contains(index)));
        checked
    }
}

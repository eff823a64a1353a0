//! A pool's policies taken together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::policy::{self, Policy};
use nodeward_model::text::Text;

use super::hook::{Verb, Word};
use super::{Answer, DrainOrder, Request, Wait};

/// A policy that failed may only have met a busy machine.
pub const RETRY_SECONDS: i64 = 30;

/// Finds a policy by name, or says why it cannot be asked.
pub type Policies<'a> = dyn FnMut(&str) -> Result<Box<dyn Policy<DrainOrder> + 'a>, String> + 'a;

/// What a pool's policies want, without anything that was not theirs to say. Nodes are indexes into
/// the request's `members`.
#[derive(Debug, Default)]
pub(super) struct Ordering {
    /// The first policy's order, with its reasons.
    pub next: Vec<(usize, String)>,
    /// Candidates that wait, and holders whose pods may finish.
    pub held: HashMap<usize, Wait>,
    /// Names that a policy spoke of and that were neither.
    pub strangers: Vec<(Text, String)>,
    pub again_at: Option<UnixTime>,
}

/// Asks each of the pool's policies. If one gives no answer, the error says why and when to try
/// again.
pub(super) fn ask(
    request: &Arc<Request>,
    policies: &mut Policies,
) -> Result<Ordering, (Wait, Option<UnixTime>)> {
    let mut ordering = Ordering::default();
    for (rank, name) in request.pool.policies.iter().enumerate() {
        let mut policy = policies(name).map_err(|message| {
            (Wait::PolicyUnavailable { reason: "PolicyNotLoaded", message }, None)
        })?;
        let answer = policy::ask(&mut *policy, request, Ok).map_err(|error| {
            let wait = Wait::PolicyUnavailable {
                reason: error.fault.reason(),
                message: error.to_string(),
            };
            (wait, Some(request.now + RETRY_SECONDS))
        })?;

        let Heard { words, unnamed, strangers } = request.sift(answer);
        ordering.strangers.extend(strangers.into_iter().map(|node| (name.clone(), node)));
        for (place, Word { verb, reason, until, .. }) in words {
            match verb {
                Verb::Go => ordering.next.extend((rank == 0).then_some((place, reason))),
                Verb::Wait | Verb::LetFinish => {
                    ordering
                        .held
                        .entry(place)
                        .or_insert(Wait::HeldByPolicy { policy: name.clone(), reason });
                    let until = until.map(|until| until.max(request.now + 1));
                    ordering.again_at = until.into_iter().chain(ordering.again_at).min();
                }
            }
        }
        for place in unnamed.into_iter().filter(|_| rank == 0) {
            let reason = "it does not name the node".into();
            ordering.held.insert(place, Wait::HeldByPolicy { policy: name.clone(), reason });
        }
    }
    ordering.next.retain(|(place, _)| !ordering.held.contains_key(place));
    Ok(ordering)
}

/// One policy's answer, less anything that was not its to say.
#[derive(Default)]
pub(super) struct Heard {
    /// The first directive for each node, with the node's index in `members`.
    pub words: Vec<(usize, Word)>,
    /// The candidates that the policy did not mention.
    pub unnamed: Vec<usize>,
    /// The names that the policy gave although it was not asked about them.
    pub strangers: Vec<String>,
}

impl Request {
    pub(super) fn sift(&self, answer: Answer) -> Heard {
        let places = |places: &[usize]| -> HashMap<&str, usize> {
            places.iter().map(|&place| (&*self.members[place].node.name, place)).collect()
        };
        let (waiting, evicting) = (places(&self.waiting), places(&self.evicting));
        let (mut heard, mut spoken_of) = (Heard::default(), HashSet::new());
        for word in answer.words {
            let among = if word.verb == Verb::LetFinish { &evicting } else { &waiting };
            match among.get(&*word.node) {
                Some(&place) if spoken_of.insert(place) => heard.words.push((place, word)),
                Some(_) => {}
                None => heard.strangers.push(word.node),
            }
        }
        heard.unnamed.extend(self.waiting.iter().filter(|place| !spoken_of.contains(place)));
        heard
    }
}

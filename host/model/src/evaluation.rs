//! Asks a policy without acting on its answers. A swap's trial, shadow mode, `plan` and the
//! author's commands are all this, whatever the hook.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::policy::{Fault, Hook, Policy, PolicyError, ask};
use crate::text::{Text, printable};

const MAX_EXAMPLES: usize = 5;
const LINES_PER_EXAMPLE: usize = 3;
const MAX_EXAMPLE_BYTES: usize = 600;

/// A comparison ends after this many calls that used their whole budget.
const MAX_COSTLY_FAILURES: usize = 8;

/// In each function, `name` is the policy whose part is being played.
pub trait Evaluate: Hook {
    /// The cluster at one moment, as far as the hook cares.
    type Snapshot: Send + Sync;

    /// Everything that the policy could be asked about.
    fn requests(snapshot: &Self::Snapshot, name: &str) -> Vec<Self::Request>;

    /// What the host would make of an answer, after the checks that a real one gets.
    fn effect(
        snapshot: &Self::Snapshot,
        name: &str,
        request: &Self::Request,
        answer: Self::Answer,
    ) -> Result<Effect, String>;

    /// The policy whose place it would take, were it new. None if it would only add to the others.
    fn rival(snapshot: &Self::Snapshot, name: &str, request: &Self::Request) -> Option<Text>;
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub decisions: Vec<Decided>,
    /// Notes and warnings. They decide nothing.
    pub remarks: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Decided {
    /// Two policies agree if these do.
    pub what: String,
    pub why: String,
    /// It would be so with no such policy.
    pub is_already_so: bool,
}

impl Effect {
    pub fn decide(&mut self, what: String, why: impl Into<String>) -> &mut Decided {
        self.decisions.push_mut(Decided { what, why: why.into(), is_already_so: false })
    }
}

pub fn evaluate<H: Evaluate>(
    snapshot: &H::Snapshot,
    name: &str,
    request: &H::Request,
    policy: &mut dyn Policy<H>,
) -> Result<Effect, PolicyError> {
    ask(policy, request, |answer| H::effect(snapshot, name, request, answer))
}

/// Fails if the candidate gives no answer where the running version gives one. `should_stop` is
/// told how many subjects have been tried. They come in a fixed, mixed order, so that any are a fair sample.
pub fn trial<H: Evaluate>(
    snapshot: &H::Snapshot,
    candidate: &mut dyn Policy<H>,
    running: &mut dyn Policy<H>,
    should_stop: &dyn Fn(usize) -> bool,
) -> Result<(), PolicyError> {
    let name = candidate.name().clone();
    let mut requests = H::requests(snapshot, &name);
    requests.sort_by_cached_key(|request| {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(H::subject(request))
    });
    let mut costly = 0;
    for (tried, request) in requests.iter().enumerate() {
        if should_stop(tried) || costly == MAX_COSTLY_FAILURES {
            break;
        }
        match evaluate(snapshot, &name, request, candidate) {
            Err(error) if evaluate(snapshot, &name, request, running).is_ok() => return Err(error),
            Err(error) => costly += usize::from(is_costly(&error)),
            Ok(_) => {}
        }
    }
    Ok(())
}

/// The policies that decide, by name.
pub type Enforcing<'a, H> = BTreeMap<Text, Box<dyn Policy<H> + 'a>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub subjects: usize,
    /// Fewer than `subjects` if it was cut short.
    pub compared: usize,
    pub differing: usize,
    /// The candidate gave no answer. These are not counted as differing.
    pub failed: usize,
    /// The first few, failures first.
    pub examples: Vec<Difference>,
}

/// The decisions that only one side makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub subject: String,
    pub running: String,
    pub candidate: String,
}

/// Compares a candidate with the running version of its name or, if there is none, with its rival.
pub fn compare<H: Evaluate>(
    snapshot: &H::Snapshot,
    candidate: &mut dyn Policy<H>,
    enforcing: &mut Enforcing<H>,
    should_stop: &dyn Fn() -> bool,
) -> Comparison {
    let name = candidate.name().clone();
    let requests = H::requests(snapshot, &name);
    let mut it = Comparison { subjects: requests.len(), ..Comparison::default() };
    let mut costly = 0;
    for request in &requests {
        if should_stop() || costly >= MAX_COSTLY_FAILURES {
            break;
        }
        let ours = evaluate(snapshot, &name, request, candidate);
        let rival = if enforcing.contains_key(&name) {
            Some(name.clone())
        } else {
            H::rival(snapshot, &name, request)
        };
        let theirs = rival.and_then(|rival| enforcing.get_mut(&rival));
        let theirs = theirs.map(|policy| evaluate(snapshot, &name, request, &mut **policy));
        costly +=
            theirs.iter().chain([&ours]).filter(|said| said.as_ref().is_err_and(is_costly)).count();

        let after = lines(&ours);
        let before = theirs.as_ref().map(lines).unwrap_or_else(|| {
            let kept =
                ours.iter().flat_map(|effect| &effect.decisions).filter(|each| each.is_already_so);
            kept.map(|each| each.what.clone()).collect()
        });
        // A failure is worth showing even if both sides have it.
        let shared = if ours.is_err() { &Default::default() } else { &before };
        let (running, candidate) = (only_in(&before, &after), only_in(&after, shared));
        let is_same = running.is_empty() && candidate.is_empty();
        it.add(
            Difference { subject: H::subject(request), running, candidate },
            ours.is_err(),
            is_same,
        );
    }
    it
}

impl Comparison {
    fn add(&mut self, difference: Difference, has_failed: bool, is_same: bool) {
        self.compared += 1;
        if has_failed {
            self.examples.insert(self.failed.min(self.examples.len()), difference);
            self.failed += 1;
        } else if !is_same {
            self.examples.push(difference);
            self.differing += 1;
        }
        self.examples.truncate(MAX_EXAMPLES);
    }
}

fn is_costly(error: &PolicyError) -> bool {
    matches!(error.fault, Fault::OutOfFuel(_) | Fault::TimedOut(_))
}

fn lines(said: &Result<Effect, PolicyError>) -> Vec<String> {
    match said {
        Ok(effect) => effect.decisions.iter().map(|each| each.what.clone()).collect(),
        Err(error) => vec![format!("no answer: {}", error.fault)],
    }
}

fn only_in(these: &[String], those: &[String]) -> String {
    let those: HashSet<_> = those.iter().collect();
    let mut only = these.iter().filter(|line| !those.contains(line)).map(String::as_str);
    let shown = only.by_ref().take(LINES_PER_EXAMPLE).collect::<Vec<_>>().join("; ");
    match (printable(&shown, MAX_EXAMPLE_BYTES), only.count()) {
        (shown, 0) => shown,
        (shown, more) => format!("{shown}; and {more} more"),
    }
}

//! Asks a policy without acting on its answers. The trial before a swap, shadow mode, `plan` and
//! the commands for policy authors all use this module, for every hook.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::policy::{Fault, Hook, Policy, PolicyError, ask};
use crate::text::{Text, printable};

const MAX_EXAMPLES: usize = 5;
const LINES_PER_EXAMPLE: usize = 3;
const MAX_EXAMPLE_BYTES: usize = 600;

/// A trial or a comparison ends after this many calls that used their whole budget.
const MAX_COSTLY_FAILURES: usize = 8;

/// A hook whose policies can be dry-run against a snapshot of the cluster. In each function, `name`
/// is the name under which the policy is evaluated.
pub trait Evaluate: Hook {
    /// The part of the cluster's state that the hook needs, at one moment.
    type Snapshot: Send + Sync;

    /// Whether the snapshot has everything that a policy can read. A trial waits until it does.
    fn is_whole(_snapshot: &Self::Snapshot) -> bool {
        true
    }

    /// Returns every request that the policy could be given.
    fn requests(snapshot: &Self::Snapshot, name: &str) -> Vec<Self::Request>;

    /// Checks an answer as the controller would, and returns what it would do. An error says why
    /// the answer is refused.
    fn effect(
        snapshot: &Self::Snapshot,
        name: &str,
        request: &Self::Request,
        answer: Self::Answer,
    ) -> Result<Effect, String>;

    /// Returns the policy that a new policy called `name` would replace for this request, or `None`
    /// if it would only add to the others.
    fn rival(snapshot: &Self::Snapshot, name: &str, request: &Self::Request) -> Option<Text>;
}

/// What the host would do with one answer.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub decisions: Vec<Decided>,
    /// Notes and warnings for the reader, which comparisons ignore.
    pub remarks: Vec<String>,
    /// The first warning of an answer that the host accepts.
    pub warning: Option<String>,
    /// Whether the warning reports a failure for the whole subject: the node, or every waiting node
    /// of the pool.
    pub is_failure: bool,
}

/// One decision in an answer, described in words.
#[derive(Debug, PartialEq, Eq)]
pub struct Decided {
    /// What was decided. Two policies agree if these texts are equal.
    pub what: String,
    /// The reason for the decision.
    pub why: String,
    /// Whether the outcome would be the same without this policy.
    pub is_already_so: bool,
}

impl Effect {
    /// Returns an effect with no decisions yet, whose remarks show the warning if there is one.
    /// `is_about_all` says whether the warning covers the node, or every waiting node of the pool.
    pub fn with_warning(warning: Option<String>, is_about_all: bool) -> Self {
        let remarks = warning.iter().map(|it| format!("warning: {it}")).collect();
        Self {
            decisions: Vec::new(),
            remarks,
            is_failure: is_about_all && warning.is_some(),
            warning,
        }
    }

    /// Adds a decision, and returns it so that the caller can amend it.
    pub fn decide(&mut self, what: String, why: impl Into<String>) -> &mut Decided {
        self.decisions.push_mut(Decided { what, why: why.into(), is_already_so: false })
    }
}

/// Gives a policy one request, and returns what the host would do with the answer.
pub fn evaluate<H: Evaluate>(
    snapshot: &H::Snapshot,
    name: &str,
    request: &H::Request,
    policy: &mut dyn Policy<H>,
) -> Result<Effect, PolicyError> {
    ask(policy, request, |answer| H::effect(snapshot, name, request, answer))
}

/// Tries a candidate version, and fails in any of these cases:
///
/// - The candidate gives no answer to a request that the running version answers.
/// - There is no running version, and the sandbox or the host's check stops one of the candidate's
///   calls, or the candidate returns an error for more than a tenth of the requests.
/// - Every answer of the candidate reports a failure, unless the running version does no better.
///
/// `should_stop` is told how many requests have been tried. The requests come in a fixed, shuffled
/// order, so a trial that stops early has still seen a fair sample.
pub fn trial<H: Evaluate>(
    snapshot: &H::Snapshot,
    candidate: &mut dyn Policy<H>,
    mut running: Option<&mut dyn Policy<H>>,
    should_stop: &dyn Fn(usize) -> bool,
) -> Result<(), PolicyError> {
    let name = candidate.name().clone();
    let mut requests = H::requests(snapshot, &name);
    requests.sort_by_cached_key(|request| {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(H::subject(request))
    });
    let mut ask_running = |request: &H::Request| -> RunningResult {
        running.as_mut().map(|running| evaluate(snapshot, &name, request, *running))
    };
    let (mut tried, mut unanswered, mut answered) = (0, Unanswered::default(), Answered::default());
    for request in &requests {
        if should_stop(tried) || unanswered.costly == MAX_COSTLY_FAILURES {
            break;
        }
        tried += 1;
        match evaluate(snapshot, &name, request, candidate) {
            Err(error) => unanswered.add(error, ask_running(request))?,
            Ok(Effect { is_failure: true, warning: Some(why), .. }) => {
                let (policy, subject) = (name.clone(), H::subject(request));
                let failure = PolicyError { policy, subject, fault: Fault::Failed(why) };
                answered.add_failure(failure, || ask_running(request));
            }
            Ok(_) => answered.has_succeeded = true,
        }
    }
    unanswered.verdict(tried)?;
    answered.verdict()
}

/// The running version's result for one request, or None if there is no running version.
type RunningResult = Option<Result<Effect, PolicyError>>;

/// The requests of a trial to which the candidate gave no answer.
#[derive(Default)]
struct Unanswered {
    /// How many of those calls used their whole budget.
    costly: usize,
    /// The errors that the candidate returned, if there is no running version.
    errors: Vec<PolicyError>,
}

impl Unanswered {
    /// Records one such request, and returns its error if that alone fails the trial.
    fn add(&mut self, error: PolicyError, running: RunningResult) -> Result<(), PolicyError> {
        match running {
            Some(Err(_)) => self.costly += usize::from(is_costly(&error)),
            None if matches!(error.fault, Fault::Failed(_)) => self.errors.push(error),
            Some(Ok(_)) | None => return Err(error),
        }
        Ok(())
    }

    /// Fails if the candidate returned an error for more than a tenth of the requests.
    fn verdict(mut self, tried: usize) -> Result<(), PolicyError> {
        if self.errors.len() * 10 > tried { Err(self.errors.swap_remove(0)) } else { Ok(()) }
    }
}

/// The requests of a trial that the candidate answered.
#[derive(Default)]
struct Answered {
    /// Whether any answer reported no failure.
    has_succeeded: bool,
    /// The first reported failure that the running version does not share.
    failure: Option<PolicyError>,
}

impl Answered {
    /// Records an answer that reports a failure. The running version is asked only while its result
    /// can change the verdict.
    fn add_failure(&mut self, failure: PolicyError, ask_running: impl FnOnce() -> RunningResult) {
        if self.failure.is_none()
            && !self.has_succeeded
            && ask_running().is_none_or(|result| result.is_ok_and(|effect| !effect.is_failure))
        {
            self.failure = Some(failure);
        }
    }

    /// Fails if every answer reported a failure, unless the running version did no better.
    fn verdict(self) -> Result<(), PolicyError> {
        match self.failure {
            Some(failure) if !self.has_succeeded => Err(failure),
            _ => Ok(()),
        }
    }
}

/// The policies whose answers are acted on, keyed by name.
pub type Enforcing<'a, H> = BTreeMap<Text, Box<dyn Policy<H> + 'a>>;

/// How a candidate's decisions differ from those of the running policies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    /// The number of requests that there were to compare.
    pub subjects: usize,
    /// The number that were compared, which is lower if the comparison stopped early.
    pub compared: usize,
    /// The number for which the two sides decided differently.
    pub differing: usize,
    /// The number for which the candidate gave no answer, or an answer with a warning. These do not
    /// count as differing.
    pub failed: usize,
    /// The first few differences, with failures first.
    pub examples: Vec<Difference>,
}

/// For one subject, the decisions that only the running policy makes and those that only the
/// candidate makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub subject: String,
    pub running: String,
    pub candidate: String,
}

/// Compares a candidate with the running policy of the same name or, if there is none, with the
/// policy that it would replace.
pub fn compare<H: Evaluate>(
    snapshot: &H::Snapshot,
    candidate: &mut dyn Policy<H>,
    enforcing: &mut Enforcing<H>,
    should_stop: &dyn Fn() -> bool,
) -> Comparison {
    let name = candidate.name().clone();
    let requests = H::requests(snapshot, &name);
    let mut comparison = Comparison { subjects: requests.len(), ..Comparison::default() };
    let mut costly = 0;
    for request in &requests {
        if should_stop() || costly >= MAX_COSTLY_FAILURES {
            break;
        }
        let result = evaluate(snapshot, &name, request, candidate);
        costly += usize::from(result.as_ref().is_err_and(is_costly));
        let baseline = if enforcing.contains_key(&name) {
            Some(name.clone())
        } else {
            H::rival(snapshot, &name, request)
        };
        let before = match (baseline.and_then(|name| enforcing.get_mut(&name)), &result) {
            (Some(policy), _) => {
                let result = evaluate(snapshot, &name, request, &mut **policy);
                costly += usize::from(result.as_ref().is_err_and(is_costly));
                lines(&result)
            }
            // With no policy to compare with, the baseline is what the cluster has already.
            (None, Ok(effect)) => {
                let unchanged = effect.decisions.iter().filter(|each| each.is_already_so);
                unchanged.map(|each| each.what.clone()).collect()
            }
            (None, Err(_)) => Vec::new(),
        };
        let warning = result.as_ref().ok().and_then(|effect| effect.warning.as_ref());
        let has_failed = result.is_err() || warning.is_some();
        let after: Vec<_> =
            warning.map(|it| format!("warning: {it}")).into_iter().chain(lines(&result)).collect();
        // A failure is worth showing even if both sides have it.
        let shared: &[String] = if result.is_err() { &[] } else { &before };
        let (running, candidate) = (only_in(&before, &after), only_in(&after, shared));
        let is_same = running.is_empty() && candidate.is_empty();
        let difference = Difference { subject: H::subject(request), running, candidate };
        comparison.add(difference, has_failed, is_same);
    }
    comparison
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

/// Whether the call used up its whole budget of fuel or time.
fn is_costly(error: &PolicyError) -> bool {
    matches!(error.fault, Fault::OutOfFuel(_) | Fault::TimedOut(_))
}

/// Returns one line for each decision, or one line for a failure.
fn lines(result: &Result<Effect, PolicyError>) -> Vec<String> {
    match result {
        Ok(effect) => effect.decisions.iter().map(|each| each.what.clone()).collect(),
        Err(error) => vec![format!("no answer: {}", error.fault)],
    }
}

/// Summarises the lines of `these` that `those` lacks.
fn only_in(these: &[String], those: &[String]) -> String {
    let those: HashSet<_> = those.iter().collect();
    let mut only = these.iter().filter(|line| !those.contains(line)).map(String::as_str);
    let shown = only.by_ref().take(LINES_PER_EXAMPLE).collect::<Vec<_>>().join("; ");
    match (printable(&shown, MAX_EXAMPLE_BYTES), only.count()) {
        (shown, 0) => shown,
        (shown, more) => format!("{shown}; and {more} more"),
    }
}

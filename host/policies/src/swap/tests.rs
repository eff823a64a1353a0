//! Each test is a table of events, with what the step that follows must conclude and ask for.

use std::collections::HashMap;
use std::hash::Hash;

use k8s_openapi::api::core::v1::ConfigMap;

use self::Event::*;
use super::step::{Actions, Active, Candidate, LoadStatus, Observed, SwapState, step};
use crate::last_good::Record;
use crate::{LastGood, NotReady, PolicyObject, SETTINGS, SOURCE, StoredPolicy, Version};

/// Versions are told apart by a name in their settings. The built-in default's is `default`.
#[derive(Clone, Copy, Debug)]
enum Event {
    /// The ConfigMap is written with this version and mode.
    Apply(&'static str, &'static str),
    /// The hook gets a built-in default.
    AddBuiltIn,
    Load(&'static str),
    FailLoad(&'static str),
    PassTrial,
    FailTrial,
    TimeOutTrial,
    FinishWrite,
    FailWrite,
    DeleteRecord,
    /// Someone runs `nodeward rollback`.
    RollBack,
    /// The replica loses its memory and its tasks.
    Restart,
    /// The replica begins this term as leader, or becomes a standby.
    Term(Option<u64>),
}

/// One replica, with the objects that it watches and the outputs of its tasks.
struct Replica {
    state: SwapState,
    observed: Observed<'static, String>,
    actions: Option<Actions<String>>,
    object: Option<PolicyObject>,
    record: Option<LastGood>,
    previous: Option<LastGood>,
    built_in: Option<Version>,
    resource_version: u32,
}

fn name(version: &Version) -> String {
    serde_json::from_str(version.settings()).unwrap()
}

/// Keeps the outputs of the tasks that are still wanted, as a `TaskSet` does.
fn run_only<'a, K: Clone + Eq + Hash + 'a, T>(
    tasks: &mut HashMap<K, Option<T>>,
    wanted: impl Iterator<Item = &'a K>,
) {
    *tasks = wanted.map(|key| (key.clone(), tasks.remove(key).flatten())).collect();
}

/// Sets the output of the one task that is running.
fn report<K, T>(tasks: &mut HashMap<K, Option<T>>, output: T) {
    assert_eq!(tasks.len(), 1);
    *tasks.values_mut().next().unwrap() = Some(output);
}

fn stored(mut record: ConfigMap, resource_version: String) -> LastGood {
    record.metadata.resource_version = Some(resource_version);
    LastGood::decode(&serde_json::to_string(&record).unwrap())
}

impl Replica {
    fn policy(&self) -> StoredPolicy<'_> {
        let (record, previous) = (self.record.as_ref(), self.previous.as_ref());
        StoredPolicy {
            object: self.object.as_ref(),
            record,
            previous,
            built_in: self.built_in.as_ref(),
        }
    }

    fn leader() -> Self {
        let (policy, files, loads, trials, writes) = Default::default();
        let (state, actions, object, record, previous, built_in) = Default::default();
        let observed =
            Observed { hook: "cidr", policy, term: Some(1), files, loads, trials, writes };
        Self { state, observed, actions, object, record, previous, built_in, resource_version: 0 }
    }

    fn handle(&mut self, event: Event) {
        self.resource_version += 1;
        let (observed, resource_version) = (&mut self.observed, self.resource_version.to_string());
        match event {
            Apply(version, mode) => {
                let data = [(SOURCE, "builtin:ranges"), (SETTINGS, version), ("mode", mode)];
                let data = data.map(|(key, value)| (key.into(), value.into())).into();
                let object = PolicyObject::local("mine", "cidr", data, None);
                self.object = Some(PolicyObject { uid: "uid".into(), resource_version, ..object });
            }
            AddBuiltIn => self.built_in = Some(Version::built_in("ranges", "default").unwrap()),
            Load(version) | FailLoad(version) => {
                let loads = &self.actions.as_ref().unwrap().load;
                let (key, _) = loads.iter().find(|(_, it)| name(it) == version).unwrap();
                let has_loaded = matches!(event, Load(_));
                let result =
                    if has_loaded { Ok(version.into()) } else { Err(NotReady::refused("load")) };
                let status =
                    LoadStatus { result, has_loaded, copy: None, proof: None, term: observed.term };
                observed.loads.insert(key.clone(), Some(status));
            }
            PassTrial => report(&mut observed.trials, Ok(())),
            FailTrial => report(&mut observed.trials, Err(NotReady::refused("trial"))),
            TimeOutTrial => report(&mut observed.trials, Err(NotReady::waiting("trial"))),
            FailWrite => report(&mut observed.writes, NotReady::waiting("forbidden")),
            FinishWrite => {
                let (key, version) = self.actions.take().unwrap().write.unwrap();
                let (object, refusal) = (self.object.as_ref().unwrap(), key.refusal.as_ref());
                let encoded = LastGood::encode(
                    key.record,
                    object,
                    "cidr",
                    version.as_ref(),
                    refusal,
                    &self.policy(),
                );
                let place = if key.record == Record::Previous {
                    &mut self.previous
                } else {
                    &mut self.record
                };
                *place = Some(stored(encoded.record, resource_version));
            }
            RollBack => {
                let record = self.policy().rollback("cidr").unwrap().record;
                record
                    .into_iter()
                    .for_each(|it| self.record = Some(stored(it, resource_version.clone())));
            }
            DeleteRecord => self.record = None,
            Restart => {
                (self.state, self.observed) = (SwapState::default(), Self::leader().observed)
            }
            Term(term) => observed.term = term,
        }
    }

    /// Takes a step, and describes it as "active version; candidate; loaded versions; other tasks".
    fn step(&mut self) -> String {
        let mut state = std::mem::take(&mut self.state);
        let observed = Observed {
            policy: self.policy(),
            files: self.observed.files.clone(),
            loads: self.observed.loads.clone(),
            trials: self.observed.trials.clone(),
            writes: self.observed.writes.clone(),
            ..self.observed
        };
        let (outcome, actions) = step(&mut state, &observed);
        self.state = state;
        run_only(&mut self.observed.loads, actions.load.keys());
        run_only(&mut self.observed.trials, actions.trial.iter().map(|(key, ..)| key));
        run_only(&mut self.observed.writes, actions.write.iter().map(|(key, _)| key));

        let active = match outcome.active {
            Active::Absent => "none".into(),
            Active::Starting => "starting".into(),
            Active::Ready(version) => version,
            Active::Failed(_) => "failed".into(),
        };
        let candidate = match outcome.candidate {
            Candidate::Absent => "absent",
            Candidate::Loading => "loading",
            Candidate::Blocked(NotReady::Refused(_)) => "refused",
            Candidate::Blocked(NotReady::Waiting(_)) => "waiting",
            Candidate::Blocked(NotReady::Listing { .. }) => "listing",
            Candidate::Loaded => "loaded",
            Candidate::AwaitingLeader => "awaiting leader",
            Candidate::AwaitingBaseline => "awaiting baseline",
            Candidate::InTrial => "in trial",
            Candidate::Accepted(_) => "accepted",
            Candidate::Stored => "stored",
        };
        let mut loads: Vec<_> = actions.load.values().map(name).collect();
        loads.sort();
        let mut parts = vec![active, candidate.into(), format!("[{}]", loads.join(" "))];
        if let Some((_, candidate, active)) = &actions.trial {
            parts.push(format!("try {candidate} against {}", active.as_deref().unwrap_or("none")));
        }
        if let Some((key, version)) = &actions.write {
            let refusal = if key.refusal.is_some() { " with refusal" } else { "" };
            let verb = if key.record == Record::Previous { "keep" } else { "write" };
            let what =
                version.as_ref().map_or("none".into(), |it| it.as_ref().map_or("off".into(), name));
            parts.push(format!("{verb} {what}{refusal}"));
        }
        parts.extend(outcome.write_error.map(|error| error.to_string()));
        parts.extend(
            actions.compare.iter().map(|(key, _)| format!("compare {}", name(&actions.load[key]))),
        );
        self.actions = Some(actions);
        parts.join("; ")
    }
}

type Table<'a> = &'a [(Event, &'a str)];

/// Plays the tables one after another on a new leader.
fn check(tables: &[Table]) {
    let mut replica = Replica::leader();
    for (row, (event, want)) in tables.concat().into_iter().enumerate() {
        replica.handle(event);
        assert_eq!(replica.step(), want, "row {row}: {event:?}");
    }
}

const A_RUNS: Table = &[
    (Apply("a", "enforce"), "none; loading; [a]"),
    (Load("a"), "none; in trial; [a]; try a against none"),
    (PassTrial, "none; accepted; [a]; try a against none; write a"),
    (FinishWrite, "a; stored; [a]"),
];

const B_IS_IN_TRIAL: Table = &[
    (Apply("b", "enforce"), "a; loading; [a b]"),
    (Load("b"), "a; in trial; [a b]; try b against a"),
];

const B_TAKES_OVER: Table = &[
    (PassTrial, "a; accepted; [a b]; try b against a; keep a"),
    (FinishWrite, "a; accepted; [a b]; try b against a; write b"),
    (FinishWrite, "b; stored; [b]"),
];

#[test]
fn a_first_version_that_fails_its_trial_stays_refused_until_an_edit() {
    check(&[
        &A_RUNS[..2],
        &[
            (FailTrial, "none; refused; [a]; try a against none; write none with refusal"),
            (FinishWrite, "none; refused; [a]"),
            (Restart, "none; loading; [a]"),
            (Load("a"), "none; refused; [a]"),
            (Apply("a", "enforce"), "none; in trial; [a]; try a against none"),
        ],
        &A_RUNS[2..],
    ]);
}

#[test]
fn a_rollback_survives_a_restart_goes_back_only_once_and_ends_with_other_data() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        B_TAKES_OVER,
        &[
            (RollBack, "b; refused; [a b]"),
            (Load("a"), "a; refused; [a b]"),
            (RollBack, "a; refused; [a b]"),
            (Restart, "starting; loading; [a b]"),
            (Load("b"), "starting; refused; [a b]"),
            (Load("a"), "a; refused; [a b]"),
            (Apply("b", "enforce"), "a; refused; [a b]"),
            (Apply("a", "enforce"), "a; stored; [a]; write a"),
            (FinishWrite, "a; stored; [a]"),
            (Apply("b", "enforce"), "a; loading; [a b]"),
            (Load("b"), "a; in trial; [a b]; try b against a"),
            (PassTrial, "a; accepted; [a b]; try b against a; write b"),
        ],
    ]);
}

#[test]
fn a_rollback_of_a_version_that_has_not_taken_over_keeps_the_one_that_runs() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        B_TAKES_OVER,
        &[
            (Apply("c", "enforce"), "b; loading; [b c]"),
            (RollBack, "b; loading; [b c]"),
            (Load("c"), "b; refused; [b c]"),
        ],
    ]);
}

#[test]
fn a_version_that_passes_its_trial_takes_over_only_once_it_is_stored() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        &[
            (PassTrial, "a; accepted; [a b]; try b against a; keep a"),
            (FinishWrite, "a; accepted; [a b]; try b against a; write b"),
            (FailWrite, "a; accepted; [a b]; try b against a; write b; forbidden"),
            (FinishWrite, "b; stored; [b]"),
        ],
    ]);
}

#[test]
fn a_refusal_is_recorded_survives_a_restart_and_ends_with_an_edit() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        &[
            (FailTrial, "a; refused; [a b]; try b against a; write a with refusal"),
            (FailWrite, "a; refused; [a b]; try b against a; write a with refusal; forbidden"),
            (FinishWrite, "a; refused; [a b]"),
            (Restart, "starting; loading; [a b]"),
            (Load("a"), "a; loading; [a b]"),
            (Load("b"), "a; refused; [a b]"),
            (Apply("b", "enforce"), "a; in trial; [a b]; try b against a"),
        ],
    ]);
}

#[test]
fn a_trial_that_times_out_is_no_refusal() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        &[(TimeOutTrial, "a; waiting; [a b]; try b against a"), B_TAKES_OVER[0]],
    ]);
}

#[test]
fn an_edit_in_mid_trial_abandons_the_candidate() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        &[
            (Apply("c", "enforce"), "a; loading; [a c]"),
            (Load("c"), "a; in trial; [a c]; try c against a"),
            (Apply("d", "enforce"), "a; loading; [a d]"),
            (FailLoad("d"), "a; refused; [a d]"),
            (Apply("[", "enforce"), "a; refused; [a]"),
            (Apply("a", "enforce"), "a; stored; [a]"),
        ],
    ]);
}

#[test]
fn a_trial_waits_for_the_active_version_unless_that_cannot_load() {
    check(&[
        A_RUNS,
        B_IS_IN_TRIAL,
        &[
            (Restart, "starting; loading; [a b]"),
            (Load("b"), "starting; awaiting baseline; [a b]"),
            (FailLoad("a"), "failed; in trial; [a b]; try b against none"),
        ],
    ]);
}

#[test]
fn a_shadow_is_compared_never_stored_and_outlasts_a_bad_edit() {
    check(&[
        A_RUNS,
        &[
            (Apply("b", "shadow"), "a; loading; [a b]"),
            (Load("b"), "a; loaded; [a b]; compare b"),
            (Apply("c", "shadow"), "a; loading; [a b c]; compare b"),
            (FailLoad("c"), "a; refused; [a b c]; compare b"),
            (Term(None), "a; refused; [a b c]"),
            (Apply("a", "enforce"), "a; stored; [a]"),
        ],
    ]);
}

#[test]
fn off_is_recorded_so_that_the_old_version_does_not_return() {
    check(&[
        A_RUNS,
        &[
            (Apply("a", "off"), "none; absent; []; keep a"),
            (FinishWrite, "none; absent; []; write off"),
            (FinishWrite, "none; absent; []"),
            (Apply("b", "enforce"), "none; loading; [b]"),
            (Load("b"), "none; in trial; [b]; try b against none"),
        ],
    ]);
}

#[test]
fn a_standby_neither_tries_nor_stores_and_reads_afresh_when_it_leads() {
    check(&[
        A_RUNS,
        &[
            (Term(None), "a; stored; [a]"),
            (Apply("b", "enforce"), "a; loading; [a b]"),
            (Load("b"), "a; awaiting leader; [a b]"),
            (DeleteRecord, "a; awaiting leader; [a b]"),
            (Term(Some(2)), "starting; listing; [a b]; write a"),
            (FinishWrite, "starting; listing; [a b]"),
            (Load("b"), "starting; awaiting baseline; [a b]"),
            (Load("a"), "a; in trial; [a b]; try b against a"),
        ],
    ]);
}

#[test]
fn a_built_in_goes_on_until_its_replacement_is_stored() {
    check(&[&[
        (AddBuiltIn, "starting; loading; [default]"),
        (Load("default"), "default; loaded; [default]"),
        (Apply("a", "enforce"), "default; loading; [a default]; write default"),
        (FinishWrite, "default; loading; [a default]"),
        (Load("a"), "default; in trial; [a default]; try a against default"),
        (PassTrial, "default; accepted; [a default]; try a against default; keep default"),
        (FinishWrite, "default; accepted; [a default]; try a against default; write a"),
        (FinishWrite, "a; stored; [a]"),
    ]]);
}

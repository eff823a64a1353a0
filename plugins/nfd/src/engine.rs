//! Runs every rule and group against one node.

use std::error::Error;

use crate::backrefs::Backrefs;
use crate::decision::{Decision, Entry, KeyQuota, ObjectKind, QuotaExceeded, Section, Source};
use crate::features::{Features, Pairs};
use crate::fuel::{self, Budget};
use crate::keys::{BareKeys, DesiredKey, Effect};
use crate::load::{self, LoadError, LoadedRule};
use crate::merge::{Merger, SourceOutput, SourceStatus};
use crate::node::Node;
use crate::rule::{FalseTerm, Outcome, Output, Rule, RuleError};
use crate::text::{excerpt, quoted};
use crate::{explain, uncertainty};

const MAX_KEYS_PER_RULE: usize = 1_000;

/// The number of keys of failed rules that are held by name. Further keys are held only through
/// their source.
const MAX_HELD_KEYS: usize = 2_000;

/// The number of rules whose mismatch gets a note. Notes are not charged fuel, so they need a limit
/// of their own.
const MAX_EXPLAINED_MISMATCHES: usize = 500;

/// The reason why a rule contributes nothing to the answer for a node.
#[derive(Debug, thiserror::Error)]
enum RuleFailure {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Evaluate(#[from] RuleError),
    #[error("it yields more than the limit of {MAX_KEYS_PER_RULE} keys")]
    TooManyKeys,
    #[error(transparent)]
    Quota(#[from] QuotaExceeded),
}

/// All loaded rules and groups. It is built once when the policy loads, and then asked about each
/// node.
pub struct Engine {
    bare_keys: BareKeys,
    spec_labels: Source,
    rules: Vec<LoadedRule>,
    groups: Vec<Vec<LoadedRule>>,
}

impl Engine {
    /// Takes the JSON of each NodeFeatureRule and NodeFeatureGroup, in order of name.
    pub fn new(bare_keys: BareKeys, rules: &[String], groups: &[String]) -> Self {
        let mut budget = Budget::split_among(rules.len() + groups.len());
        Self {
            bare_keys,
            spec_labels: Source { name: "NodeFeature spec.labels".into(), object: None },
            rules: load::objects(ObjectKind::Rules, rules, &mut budget).flatten().collect(),
            groups: load::objects(ObjectKind::Groups, groups, &mut budget).collect(),
        }
    }

    /// Runs the rules and then the groups for one node.
    pub fn decide(&self, features: &dyn Features, is_explaining: bool) -> Decision<'_> {
        let requested = features.requested_labels();
        // A node without a NodeFeature is in no group.
        let groups = if requested.is_empty() { &[] } else { &self.groups[..] };
        let all_rules = || self.rules.iter().chain(groups.iter().flatten());
        let mut evaluation = NodeEvaluation {
            bare_keys: self.bare_keys,
            node: Node::new(features),
            budget: Budget::split_among(all_rules().count()),
            quota: KeyQuota::default(),
            is_explaining,
            explained_mismatches: 0,
            held_keys: 0,
        };

        let mut outputs = vec![evaluation.spec_labels(&self.spec_labels, requested)];
        outputs.extend(self.rules.iter().map(|rule| evaluation.rule(rule)));
        let mut merger =
            Merger { node: &evaluation.node, quota: &mut evaluation.quota, is_explaining };
        let mut sections = merger.merge(outputs);
        for group in groups {
            sections.extend(evaluation.group(group));
        }
        // This comes last, so that it takes no fuel from any rule.
        for (loaded, section) in all_rules().zip(&mut sections[1..]) {
            warn_if_invalid(loaded, section);
        }
        Decision::new(sections)
    }
}

/// Warns of an error in a rule that this node did not trigger. nfd-master notices errors only when
/// it evaluates them, so one could stay hidden until some other node joins.
fn warn_if_invalid(loaded: &LoadedRule, section: &mut Section) {
    if let Ok(rule) = &loaded.rule
        && !section.entries.iter().any(Entry::is_failure)
        && let Err(error) = rule.check()
        && !fuel::is_exhausted()
    {
        section.entries.push(Entry::warning("RuleInvalid", &error.to_string()));
    }
}

/// The state that passes from one rule to the next while the engine decides for one node.
struct NodeEvaluation<'a> {
    bare_keys: BareKeys,
    node: Node<'a>,
    budget: Budget,
    quota: KeyQuota,
    is_explaining: bool,
    explained_mismatches: usize,
    held_keys: usize,
}

impl NodeEvaluation<'_> {
    fn spec_labels<'r>(&mut self, source: &'r Source, requested: Vec<Pairs>) -> SourceOutput<'r> {
        let desired_keys = self.bare_keys.of_node_features(requested);
        match self.reserve_quota(source, &desired_keys) {
            Ok(()) => SourceOutput {
                source,
                status: SourceStatus::Succeeded,
                desired_keys,
                entries: Vec::new(),
            },
            Err(cause) => failed(source, &cause, Vec::new()),
        }
    }

    fn rule<'r>(&mut self, LoadedRule { source, rule }: &'r LoadedRule) -> SourceOutput<'r> {
        let rule = match rule {
            Ok(rule) => rule,
            Err(cause) => {
                self.node.backrefs.mark_all_uncertain();
                return failed(source, cause, Vec::new());
            }
        };
        self.try_rule(source, rule).unwrap_or_else(|cause| {
            self.mark_outputs_uncertain(rule);
            let desired_keys = self.bare_keys.of_rule(rule, &rule.labels);
            let desired_keys: Vec<_> = desired_keys.take(MAX_HELD_KEYS - self.held_keys).collect();
            self.held_keys += desired_keys.len();
            failed(source, &cause, desired_keys)
        })
    }

    fn try_rule<'r>(
        &mut self,
        source: &'r Source,
        rule: &Rule,
    ) -> Result<SourceOutput<'r>, RuleFailure> {
        let (outcome, is_uncertain) = self.budget.run_limited(|| {
            let outcome = rule.evaluate(&mut self.node)?;
            Ok::<_, RuleError>((outcome, uncertainty::is_uncertain(rule, &mut self.node)))
        })?;
        let (desired_keys, entries) = match outcome {
            Outcome::NotMatched(mismatches) => {
                (Vec::new(), self.explain(&mismatches).into_iter().collect())
            }
            Outcome::Matched(Output { labels, vars }) => {
                let desired_keys =
                    self.bare_keys.of_rule(rule, &labels).take(MAX_KEYS_PER_RULE + 1);
                let desired_keys: Vec<_> = desired_keys.collect();
                if desired_keys.len() > MAX_KEYS_PER_RULE {
                    return Err(RuleFailure::TooManyKeys);
                }
                self.reserve_quota(source, &desired_keys)?;
                self.node.backrefs.extend(&labels, !is_uncertain);
                self.node.backrefs.extend(&vars, !is_uncertain);
                (desired_keys, report_unknown_effects(rule))
            }
        };
        self.node.backrefs.finish_rule();
        if is_uncertain {
            self.mark_outputs_uncertain(rule);
        }
        let status = if is_uncertain { SourceStatus::Uncertain } else { SourceStatus::Succeeded };
        Ok(SourceOutput { source, status, desired_keys, entries })
    }

    /// Runs the rules of one NodeFeatureGroup. Each group has a `rule.matched` of its own, and a
    /// rule in it that fails is only skipped.
    fn group<'r>(&mut self, rules: &'r [LoadedRule]) -> Vec<Section<'r>> {
        self.node.backrefs = Backrefs::default();
        let mut has_joined = false;
        let mut sections = Vec::with_capacity(rules.len());
        for loaded in rules {
            let entries = match self.group_rule(loaded, &mut has_joined) {
                Ok(Some(entry)) => vec![entry],
                Ok(None) => Vec::new(),
                Err(cause) => vec![Entry::failure(&cause)],
            };
            sections.push(Section { source: &loaded.source, entries });
        }
        sections
    }

    fn group_rule(
        &mut self,
        loaded: &LoadedRule,
        has_joined: &mut bool,
    ) -> Result<Option<Entry>, RuleFailure> {
        let rule = loaded.rule.as_ref().map_err(LoadError::clone)?;
        let outcome = self.budget.run_limited(|| rule.evaluate(&mut self.node))?;
        let entry = match outcome {
            Outcome::NotMatched(mismatches) => self.explain(&mismatches),
            Outcome::Matched(output) => {
                self.node.backrefs.extend(&output.vars, true);
                if *has_joined {
                    None
                } else {
                    self.quota.take(2, loaded.source.name.len())?;
                    *has_joined = true;
                    Some(Entry::JoinGroup {
                        reason: if self.is_explaining { "matched" } else { "" },
                    })
                }
            }
        };
        self.node.backrefs.finish_rule();
        Ok(entry)
    }

    /// Reserves space in the answer for the keys, and for citing their source.
    fn reserve_quota(
        &mut self,
        source: &Source,
        desired_keys: &[DesiredKey],
    ) -> Result<(), QuotaExceeded> {
        if desired_keys.is_empty() {
            return Ok(());
        }
        let bytes: usize = desired_keys.iter().map(|it| it.key.name.len() + it.value.len()).sum();
        self.quota.take(1 + desired_keys.len(), source.name.len() + bytes)
    }

    fn mark_outputs_uncertain(&mut self, rule: &Rule) {
        if rule.has_template() || rule.labels.len() + rule.vars.len() > MAX_KEYS_PER_RULE {
            self.node.backrefs.mark_all_uncertain();
        } else {
            self.node.backrefs.mark_uncertain(rule.labels.keys().chain(rule.vars.keys()));
        }
    }

    fn explain(&mut self, mismatches: &[FalseTerm]) -> Option<Entry> {
        self.explained_mismatches += 1;
        if !self.is_explaining || self.explained_mismatches > MAX_EXPLAINED_MISMATCHES {
            return None;
        }
        Some(Entry::note(&explain::mismatches(mismatches, &self.node)))
    }
}

fn failed<'r>(
    source: &'r Source,
    cause: &dyn Error,
    desired_keys: Vec<DesiredKey>,
) -> SourceOutput<'r> {
    let entries = vec![Entry::failure(cause)];
    SourceOutput { source, status: SourceStatus::Failed, desired_keys, entries }
}

/// Warns of each taint with an unknown effect, and holds its key. The host validates all other
/// output, but the WIT cannot express such a taint.
fn report_unknown_effects(rule: &Rule) -> Vec<Entry> {
    let unknown = rule.taints.iter().filter(|taint| Effect::parse(&taint.effect).is_none());
    let entries = unknown.flat_map(|taint| {
        let message = format!(
            "taint {}: the effect {} is not NoSchedule, PreferNoSchedule or NoExecute",
            excerpt(&taint.key),
            quoted(&taint.effect),
        );
        let hold = Entry::PartialKey { key: taint.key.clone(), reason: "its effect is unknown" };
        [Entry::warning("InvalidTaint", &message), hold]
    });
    entries.collect()
}

//! Runs every rule and group against one node.

use std::error::Error;

use crate::backrefs::Backrefs;
use crate::features::{Features, Pairs};
use crate::fuel::{self, Shares};
use crate::keys::{BareKeys, Claim, Effect};
use crate::load::{self, LoadError, Loaded};
use crate::merge::{Draft, Merger, Standing};
use crate::node::Node;
use crate::rule::{FalseTerm, Outcome, Output, Rule, RuleError};
use crate::text::{excerpt, quoted};
use crate::verdict::{Entry, QuotaExceeded, Read, Room, Section, Source, Verdict};
use crate::{doubt, explain};

const MAX_KEYS_PER_RULE: usize = 1_000;

/// Beyond this, the keys of failed rules are only held through their source.
const MAX_HELD_KEYS: usize = 2_000;

/// Notes burn no fuel, so their number is limited instead.
const MAX_EXPLAINED_MISSES: usize = 500;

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

pub struct Engine {
    bare_keys: BareKeys,
    spec_labels: Source,
    rules: Vec<Loaded>,
    groups: Vec<Vec<Loaded>>,
}

impl Engine {
    /// Takes the JSON of each NodeFeatureRule and NodeFeatureGroup, in order of name.
    pub fn new(bare_keys: BareKeys, rules: &[String], groups: &[String]) -> Self {
        let mut shares = Shares::among(rules.len() + groups.len());
        Self {
            bare_keys,
            spec_labels: Source { name: "NodeFeature spec.labels".into(), object: None },
            rules: load::objects(Read::Rules, rules, &mut shares).flatten().collect(),
            groups: load::objects(Read::Groups, groups, &mut shares).collect(),
        }
    }

    pub fn decide(&self, features: &dyn Features, is_explaining: bool) -> Verdict<'_> {
        let requested = features.requested_labels();
        // A node without a NodeFeature is in no group.
        let groups = if requested.is_empty() { &[] } else { &self.groups[..] };
        let all_rules = || self.rules.iter().chain(groups.iter().flatten());
        let mut pass = Pass {
            bare_keys: self.bare_keys,
            node: Node::new(features),
            shares: Shares::among(all_rules().count()),
            room: Room::default(),
            is_explaining,
            explained_misses: 0,
            held_keys: 0,
        };

        let mut drafts = vec![pass.spec_labels(&self.spec_labels, requested)];
        drafts.extend(self.rules.iter().map(|rule| pass.rule(rule)));
        let mut merger = Merger { node: &pass.node, room: &mut pass.room, is_explaining };
        let mut sections = merger.merge(drafts);
        for group in groups {
            sections.extend(pass.group(group));
        }
        // Last, so that the fuel for it is taken from no rule.
        for (loaded, section) in all_rules().zip(&mut sections[1..]) {
            warn_of_mistake(loaded, section);
        }
        Verdict::new(sections)
    }
}

/// nfd-master's errors are lazy, so a mistake may hide until some other node comes along.
fn warn_of_mistake(loaded: &Loaded, section: &mut Section) {
    if let Ok(rule) = &loaded.rule
        && !section.entries.iter().any(Entry::is_failure)
        && let Err(mistake) = rule.check()
        && !fuel::is_spent()
    {
        section.entries.push(Entry::warning("RuleInvalid", &mistake.to_string()));
    }
}

/// The state that passes from one rule to the next.
struct Pass<'a> {
    bare_keys: BareKeys,
    node: Node<'a>,
    shares: Shares,
    room: Room,
    is_explaining: bool,
    explained_misses: usize,
    held_keys: usize,
}

impl Pass<'_> {
    fn spec_labels<'r>(&mut self, source: &'r Source, requested: Vec<Pairs>) -> Draft<'r> {
        let claims = self.bare_keys.of_node_features(requested);
        match self.admit(source, &claims) {
            Ok(()) => Draft { source, standing: Standing::Sound, claims, entries: Vec::new() },
            Err(cause) => failed(source, &cause, Vec::new()),
        }
    }

    fn rule<'r>(&mut self, Loaded { source, rule }: &'r Loaded) -> Draft<'r> {
        let rule = match rule {
            Ok(rule) => rule,
            Err(cause) => {
                self.node.backrefs.doubt_all();
                return failed(source, cause, Vec::new());
            }
        };
        self.try_rule(source, rule).unwrap_or_else(|cause| {
            self.spread_doubt(rule);
            let claims = self.bare_keys.of_rule(rule, &rule.labels);
            let claims: Vec<_> = claims.take(MAX_HELD_KEYS - self.held_keys).collect();
            self.held_keys += claims.len();
            failed(source, &cause, claims)
        })
    }

    fn try_rule<'r>(&mut self, source: &'r Source, rule: &Rule) -> Result<Draft<'r>, RuleFailure> {
        let (outcome, is_doubtful) = self.shares.spend_next(|| {
            let outcome = rule.evaluate(&mut self.node)?;
            Ok::<_, RuleError>((outcome, doubt::is_doubtful(rule, &mut self.node)))
        })?;
        let (claims, entries) = match outcome {
            Outcome::Missed(misses) => (Vec::new(), self.explain(&misses).into_iter().collect()),
            Outcome::Matched(Output { labels, vars }) => {
                let claims = self.bare_keys.of_rule(rule, &labels).take(MAX_KEYS_PER_RULE + 1);
                let claims: Vec<_> = claims.collect();
                if claims.len() > MAX_KEYS_PER_RULE {
                    return Err(RuleFailure::TooManyKeys);
                }
                self.admit(source, &claims)?;
                self.node.backrefs.extend(&labels, !is_doubtful);
                self.node.backrefs.extend(&vars, !is_doubtful);
                (claims, refuse_unknown_effects(rule))
            }
        };
        self.node.backrefs.finish_rule();
        if is_doubtful {
            self.spread_doubt(rule);
        }
        let standing = if is_doubtful { Standing::Doubtful } else { Standing::Sound };
        Ok(Draft { source, standing, claims, entries })
    }

    /// Each group has a `rule.matched` of its own, and a faulty rule in it is only skipped.
    fn group<'r>(&mut self, rules: &'r [Loaded]) -> Vec<Section<'r>> {
        self.node.backrefs = Backrefs::default();
        let mut has_joined = false;
        let section = |loaded: &'r Loaded| {
            let entry = self.group_rule(loaded, &mut has_joined);
            let entry = entry.unwrap_or_else(|cause| Some(Entry::failure(&cause)));
            Section { source: &loaded.source, entries: entry.into_iter().collect() }
        };
        rules.iter().map(section).collect()
    }

    fn group_rule(
        &mut self,
        loaded: &Loaded,
        has_joined: &mut bool,
    ) -> Result<Option<Entry>, RuleFailure> {
        let rule = loaded.rule.as_ref().map_err(LoadError::clone)?;
        let outcome = self.shares.spend_next(|| rule.evaluate(&mut self.node))?;
        let entry = match outcome {
            Outcome::Missed(misses) => self.explain(&misses),
            Outcome::Matched(output) => {
                self.node.backrefs.extend(&output.vars, true);
                if *has_joined {
                    None
                } else {
                    self.room.take(2, loaded.source.name.len())?;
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

    /// Takes room in the answer for the claims, and for citing their source.
    fn admit(&mut self, source: &Source, claims: &[Claim]) -> Result<(), QuotaExceeded> {
        if claims.is_empty() {
            return Ok(());
        }
        let bytes: usize = claims.iter().map(|it| it.key.name.len() + it.value.len()).sum();
        self.room.take(1 + claims.len(), source.name.len() + bytes)
    }

    fn spread_doubt(&mut self, rule: &Rule) {
        if rule.has_template() || rule.labels.len() + rule.vars.len() > MAX_KEYS_PER_RULE {
            self.node.backrefs.doubt_all();
        } else {
            self.node.backrefs.doubt(rule.labels.keys().chain(rule.vars.keys()));
        }
    }

    fn explain(&mut self, misses: &[FalseTerm]) -> Option<Entry> {
        self.explained_misses += 1;
        (self.is_explaining && self.explained_misses <= MAX_EXPLAINED_MISSES)
            .then(|| Entry::note(&explain::misses(misses, &self.node)))
    }
}

fn failed<'r>(source: &'r Source, cause: &dyn Error, claims: Vec<Claim>) -> Draft<'r> {
    let entries = vec![Entry::failure(cause)];
    Draft { source, standing: Standing::Failed, claims, entries }
}

/// The host checks every other item, but such a taint cannot be put to it.
fn refuse_unknown_effects(rule: &Rule) -> Vec<Entry> {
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

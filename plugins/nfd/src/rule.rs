//! One rule: its matchers, and what it yields when they hold.

use std::fmt;

use serde::Deserialize;

use crate::fuel::{self, OutOfFuel};
use crate::node::Node;
use crate::nullable::nullable;
use crate::search::{MatchError, MatchedElements, Mismatch};
use crate::template::{Data, Template, TemplateError};
use crate::term::Term;
use crate::text::{Excerpt, Text, TextMap};

/// The cost of merging one key into `rule.matched` and into the answer.
const FUEL_PER_KEY: u64 = 8_000;
const FUEL_PER_KEY_BYTE: u64 = 60;
const FUEL_PER_BRANCH: u64 = 500;

/// The reason why a rule could not be evaluated, with the field of the rule that failed.
#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error("{path}: {cause}")]
    Term { path: TermPath, cause: MatchError },
    #[error("{field}: {cause}")]
    Template { field: &'static str, cause: TemplateError },
}

/// One rule of a NodeFeatureRule or a NodeFeatureGroup, with NFD's field names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a rule")]
pub struct Rule {
    #[serde(deserialize_with = "nullable")]
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    pub labels: TextMap,
    labels_template: Option<Template>,
    #[serde(deserialize_with = "nullable")]
    pub vars: TextMap,
    vars_template: Option<Template>,
    #[serde(deserialize_with = "nullable")]
    pub annotations: TextMap,
    #[serde(deserialize_with = "nullable")]
    pub extended_resources: TextMap,
    #[serde(deserialize_with = "nullable")]
    pub taints: Vec<Taint>,
    #[serde(deserialize_with = "nullable")]
    pub match_features: Vec<Term>,
    #[serde(deserialize_with = "nullable")]
    pub match_any: Vec<Branch>,
}

/// One entry of `matchAny`. It matches if all its terms do.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a branch")]
pub struct Branch {
    #[serde(deserialize_with = "nullable")]
    pub match_features: Vec<Term>,
}

/// A taint as the rule writes it. The effect stays text, so that an unknown one affects only this
/// taint.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a taint")]
pub struct Taint {
    pub key: Text,
    #[serde(deserialize_with = "nullable")]
    pub value: Text,
    pub effect: Text,
}

/// The result of evaluating a rule for one node.
pub enum Outcome<'r> {
    Matched(Output),
    /// Holds the false term of `matchFeatures`, or one false term for each branch of `matchAny`.
    NotMatched(Vec<FalseTerm<'r>>),
}

/// The labels and vars of a rule that matched, including those that its templates printed. Keys
/// have no default prefix yet, and references are unresolved.
#[derive(Default)]
pub struct Output {
    pub labels: TextMap,
    pub vars: TextMap,
}

/// A term that did not match and the reason, kept so that `nodeward explain` can show it.
pub struct FalseTerm<'r> {
    pub field: LocatedTerm<'r>,
    pub mismatch: Mismatch<'r>,
}

/// A term together with its position in the rule, by which messages name it.
#[derive(Clone, Copy)]
pub struct LocatedTerm<'r> {
    pub branch: Option<usize>,
    index: usize,
    pub term: &'r Term,
}

impl<'r> LocatedTerm<'r> {
    fn each(branch: Option<usize>, terms: &'r [Term]) -> impl Iterator<Item = Self> {
        terms.iter().enumerate().map(move |(index, term)| Self { branch, index, term })
    }

    pub fn path(self) -> TermPath {
        let feature = Excerpt::of(&self.term.feature.written);
        TermPath { branch: self.branch, index: self.index, feature }
    }

    fn error(self, cause: MatchError) -> RuleError {
        RuleError::Term { path: self.path(), cause }
    }
}

/// The way in which messages name a term, such as `matchAny[1].matchFeatures[0] cpu.cpuid`.
#[derive(Debug)]
pub struct TermPath {
    branch: Option<usize>,
    index: usize,
    feature: Excerpt,
}

impl fmt::Display for TermPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some(branch) = self.branch {
            write!(out, "matchAny[{branch}].")?;
        }
        write!(out, "matchFeatures[{}] {}", self.index, self.feature)
    }
}

impl Rule {
    /// Keeps only the fields that a NodeFeatureGroup's rule has.
    pub fn for_group(self) -> Self {
        let Self { name, vars, vars_template, match_features, match_any, .. } = self;
        Self { name, vars, vars_template, match_features, match_any, ..Self::default() }
    }

    pub fn has_template(&self) -> bool {
        non_empty(&self.labels_template).is_some() || non_empty(&self.vars_template).is_some()
    }

    /// Returns every term of the rule, those of `matchAny` first.
    pub fn fields(&self) -> impl Iterator<Item = LocatedTerm<'_>> {
        let branches = self.match_any.iter().enumerate();
        branches
            .flat_map(|(place, branch)| LocatedTerm::each(Some(place), &branch.match_features))
            .chain(LocatedTerm::each(None, &self.match_features))
    }

    pub fn evaluate(&self, node: &mut Node) -> Result<Outcome<'_>, RuleError> {
        let mut output = Output::default();
        let mut mismatches = Vec::new();
        for (place, branch) in self.match_any.iter().enumerate() {
            fuel::charge(FUEL_PER_BRANCH)?;
            match self.run(Some(place), &branch.match_features, node, &mut output)? {
                Some(mismatch) => mismatches.push(mismatch),
                None if self.has_template() => {}
                None => break,
            }
        }
        if !mismatches.is_empty() && mismatches.len() == self.match_any.len() {
            return Ok(Outcome::NotMatched(mismatches));
        }
        // As in nfd-master, a rule without matchers never runs its templates.
        if !self.match_features.is_empty()
            && let Some(mismatch) = self.run(None, &self.match_features, node, &mut output)?
        {
            return Ok(Outcome::NotMatched(vec![mismatch]));
        }

        let maps = [&self.labels, &self.vars, &self.annotations, &self.extended_resources];
        let keys = maps.into_iter().chain([&output.labels, &output.vars]).flat_map(TextMap::keys);
        for key in keys.chain(self.taints.iter().map(|taint| &taint.key)) {
            fuel::charge(FUEL_PER_KEY + key.len() as u64 * FUEL_PER_KEY_BYTE)?;
        }
        output.labels.append(&mut self.labels.clone());
        output.vars.append(&mut self.vars.clone());
        Ok(Outcome::Matched(output))
    }

    /// Returns any error that can be found without a node.
    pub fn check(&self) -> Result<(), RuleError> {
        for field in self.fields() {
            field.term.check().map_err(|cause| field.error(cause))?;
        }
        for (field, template) in self.templates() {
            if let Some(template) = template {
                template.check().map_err(|cause| RuleError::Template { field, cause })?;
            }
        }
        Ok(())
    }

    /// Finds the first false term. If there is none, runs the templates on what the terms matched.
    fn run<'r>(
        &self,
        branch: Option<usize>,
        terms: &'r [Term],
        node: &mut Node,
        output: &mut Output,
    ) -> Result<Option<FalseTerm<'r>>, RuleError> {
        let has_template = self.has_template();
        let mut data = Data::default();
        for field in LocatedTerm::each(branch, terms) {
            let mut found = MatchedElements::new(has_template);
            let mismatch =
                field.term.mismatch(node, &mut found).map_err(|cause| field.error(cause))?;
            if let Some(mismatch) = mismatch {
                return Ok(Some(FalseTerm { field, mismatch }));
            }
            if let Some(elements) = found.into_elements() {
                data.add(&field.term.feature, elements)?;
            }
        }
        if has_template {
            let input = data.finish();
            let outputs = [&mut output.labels, &mut output.vars];
            for ((field, template), output) in self.templates().into_iter().zip(outputs) {
                let Some(template) = template else { continue };
                template
                    .expand(&input, output)
                    .map_err(|cause| RuleError::Template { field, cause })?;
            }
        }
        Ok(None)
    }

    fn templates(&self) -> [(&'static str, Option<&Template>); 2] {
        [
            ("labelsTemplate", non_empty(&self.labels_template)),
            ("varsTemplate", non_empty(&self.vars_template)),
        ]
    }
}

fn non_empty(template: &Option<Template>) -> Option<&Template> {
    template.as_ref().filter(|template| !template.is_empty())
}

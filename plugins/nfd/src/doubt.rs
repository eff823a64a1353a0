//! Whether a rule's outcome may depend on what a failed rule would have put in `rule.matched`.
//!
//! The matchers are evaluated again with a third truth value, for whatever is in doubt.

use crate::backrefs::{self, Backrefs};
use crate::expression::{Expression, ExpressionError, Found};
use crate::features::Kinds;
use crate::fuel;
use crate::node::Node;
use crate::rule::Rule;
use crate::search::{Demand, MatchError, Search, Yield};
use crate::term::Term;

const FUEL_PER_DEMAND: u64 = 2_000;

/// Ordered so that `min` is "and", and `max` is "or".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    No,
    Maybe,
    Yes,
}

use Truth::{Maybe, No, Yes};

pub fn is_doubtful(rule: &Rule, node: &mut Node) -> bool {
    if !node.backrefs.has_doubts() || !rule.fields().any(|field| refers_back(field.term)) {
        return false;
    }
    let mut judge = Judge { node, has_template: rule.has_template() };
    let branches: Vec<_> = rule.match_any.iter().map(|it| judge.all(&it.match_features)).collect();
    // Each branch that matches runs the templates, so one that surely does is not enough.
    let any = if judge.has_template && branches.contains(&Maybe) {
        Maybe
    } else {
        branches.into_iter().max().unwrap_or(Yes)
    };
    any.min(judge.all(&rule.match_features)) == Maybe
}

fn refers_back(term: &Term) -> bool {
    &*term.feature.lowercase == backrefs::FEATURE
}

struct Judge<'a, 'n> {
    node: &'a mut Node<'n>,
    /// A template sees each matched element's value, whatever the operator.
    has_template: bool,
}

impl Judge<'_, '_> {
    fn all(&mut self, terms: &[Term]) -> Truth {
        let mut all = Yes;
        for term in terms {
            all = all.min(self.term(term).unwrap_or(Maybe));
            if all == No || fuel::is_spent() {
                return all.min(Maybe);
            }
        }
        all
    }

    fn term(&mut self, term: &Term) -> Result<Truth, MatchError> {
        let found = &mut Yield::new(false);
        if !refers_back(term) {
            return Ok(if term.miss(self.node, found)?.is_none() { Yes } else { No });
        }
        fuel::burn_each(term.demands().count() + 1, FUEL_PER_DEMAND)?;
        let (sure, unsure): (Vec<_>, Vec<_>) = term.demands().partition(|it| self.is_sure(*it));

        // Had the failed rule finished, the feature would exist.
        let feature = &term.feature.lowercase;
        let kinds = self.node.kinds(feature);
        let as_if_present = Kinds { attributes: true, ..kinds };
        let mut search = Search { feature, kinds: as_if_present, node: self.node, found };
        if search.expressions(sure.into_iter())?.is_some() {
            return Ok(No);
        }
        let expressions = if kinds.attributes && unsure.is_empty() { Yes } else { Maybe };
        let Some(expression) = &term.match_name else { return Ok(expressions) };
        let is_found = search.names(expression).map_err(MatchError::MatchName)?;
        Ok(expressions.min(self.names(expression, is_found).map_err(MatchError::MatchName)?))
    }

    fn is_sure(&self, (name, expression): Demand) -> bool {
        let backrefs = &self.node.backrefs;
        let needs_value = self.has_template || expression.reads_value();
        backrefs.is_value_sure(name) || (!needs_value && backrefs.is_surely_present(name))
    }

    fn names(&self, expression: &Expression, is_found: bool) -> Result<Truth, ExpressionError> {
        let backrefs = &self.node.backrefs;
        if !self.has_template {
            for (name, _) in backrefs.iter() {
                if expression.holds(Found::Value(name))? && backrefs.is_surely_present(name) {
                    return Ok(Yes);
                }
            }
        }
        Ok(match (may_hit_doubted(expression, backrefs)?, is_found) {
            (true, _) => Maybe,
            (false, true) => Yes,
            (false, false) => No,
        })
    }
}

fn may_hit_doubted(expression: &Expression, backrefs: &Backrefs) -> Result<bool, ExpressionError> {
    let Some(names) = backrefs.doubted_names() else { return Ok(true) };
    for name in names {
        if expression.holds(Found::Value(name))? && !backrefs.is_value_sure(name) {
            return Ok(true);
        }
    }
    Ok(false)
}

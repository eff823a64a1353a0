//! Decides whether a rule's outcome may depend on what a failed rule would have put in
//! `rule.matched`.
//!
//! The rule's matchers are evaluated again in three-valued logic, in which a test of an uncertain
//! element gives "maybe".

use crate::backrefs::{self, Backrefs};
use crate::expression::{Expression, ExpressionError, Found};
use crate::features::Kinds;
use crate::fuel;
use crate::node::Node;
use crate::rule::Rule;
use crate::search::{MatchError, MatchedElements, NamedExpression, Search};
use crate::term::Term;

const FUEL_PER_EXPRESSION: u64 = 2_000;

/// A value of three-valued logic. The order makes `min` mean "and", and `max` mean "or".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    No,
    Maybe,
    Yes,
}

use Truth::{Maybe, No, Yes};

/// Whether the rule might have had another outcome if no earlier rule had failed.
pub fn is_uncertain(rule: &Rule, node: &mut Node) -> bool {
    if !node.backrefs.has_uncertain() || !rule.fields().any(|field| reads_rule_matched(field.term))
    {
        return false;
    }
    let mut matcher = ThreeValuedMatcher { node, has_template: rule.has_template() };
    let branches: Vec<_> =
        rule.match_any.iter().map(|it| matcher.all(&it.match_features)).collect();
    // Each branch that matches runs the templates, so one certain match is not enough.
    let any = if matcher.has_template && branches.contains(&Maybe) {
        Maybe
    } else {
        branches.into_iter().max().unwrap_or(Yes)
    };
    any.min(matcher.all(&rule.match_features)) == Maybe
}

fn reads_rule_matched(term: &Term) -> bool {
    &*term.feature.lowercase == backrefs::FEATURE
}

/// Evaluates the terms of one rule to a [`Truth`].
struct ThreeValuedMatcher<'a, 'n> {
    node: &'a mut Node<'n>,
    /// Whether the rule has a template, which sees each matched element's value whatever the
    /// operator.
    has_template: bool,
}

impl ThreeValuedMatcher<'_, '_> {
    fn all(&mut self, terms: &[Term]) -> Truth {
        let mut all = Yes;
        for term in terms {
            all = all.min(self.term(term).unwrap_or(Maybe));
            if all == No || fuel::is_exhausted() {
                return all.min(Maybe);
            }
        }
        all
    }

    fn term(&mut self, term: &Term) -> Result<Truth, MatchError> {
        let found = &mut MatchedElements::new(false);
        if !reads_rule_matched(term) {
            return Ok(if term.mismatch(self.node, found)?.is_none() { Yes } else { No });
        }
        fuel::charge_each(term.expressions().count() + 1, FUEL_PER_EXPRESSION)?;
        let (certain, uncertain): (Vec<_>, Vec<_>) =
            term.expressions().partition(|it| self.is_certain(*it));

        // Had the failed rule finished, the feature would exist.
        let feature = &term.feature.lowercase;
        let kinds = self.node.kinds(feature);
        let as_if_present = Kinds { attributes: true, ..kinds };
        let mut search = Search { feature, kinds: as_if_present, node: self.node, found };
        if search.expressions(certain.into_iter())?.is_some() {
            return Ok(No);
        }
        let of_expressions = if kinds.attributes && uncertain.is_empty() { Yes } else { Maybe };
        let Some(expression) = &term.match_name else { return Ok(of_expressions) };
        let is_found = search.names(expression).map_err(MatchError::MatchName)?;
        Ok(of_expressions.min(self.names(expression, is_found).map_err(MatchError::MatchName)?))
    }

    fn is_certain(&self, (name, expression): NamedExpression) -> bool {
        let backrefs = &self.node.backrefs;
        let needs_value = self.has_template || expression.reads_value();
        backrefs.is_value_certain(name) || (!needs_value && backrefs.is_certainly_present(name))
    }

    fn names(&self, expression: &Expression, is_found: bool) -> Result<Truth, ExpressionError> {
        let backrefs = &self.node.backrefs;
        if !self.has_template {
            for (name, _) in backrefs.iter() {
                if expression.holds(Found::Value(name))? && backrefs.is_certainly_present(name) {
                    return Ok(Yes);
                }
            }
        }
        Ok(match (may_match_uncertain_name(expression, backrefs)?, is_found) {
            (true, _) => Maybe,
            (false, true) => Yes,
            (false, false) => No,
        })
    }
}

fn may_match_uncertain_name(
    expression: &Expression,
    backrefs: &Backrefs,
) -> Result<bool, ExpressionError> {
    let Some(names) = backrefs.uncertain_names() else { return Ok(true) };
    for name in names {
        if expression.holds(Found::Value(name))? && !backrefs.is_value_certain(name) {
            return Ok(true);
        }
    }
    Ok(false)
}

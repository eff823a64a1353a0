//! One entry of `matchFeatures`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::expression::Expression;
use crate::fuel;
use crate::node::Node;
use crate::search::{MatchError, MatchedElements, Mismatch, NamedExpression, Search};
use crate::text::{Excerpt, Text};

const FUEL_PER_TERM: u64 = 1_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a term")]
pub struct Term {
    pub feature: FeatureName,
    #[serde(default, deserialize_with = "by_name")]
    match_expressions: Option<Vec<(Text, Expression)>>,
    pub match_name: Option<Expression>,
}

/// A list is much quicker to walk than a tree, and this one is walked for each instance.
fn by_name<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<(Text, Expression)>>, D::Error> {
    Ok(Option::<BTreeMap<_, _>>::deserialize(deserializer)?.map(Vec::from_iter))
}

#[derive(Deserialize)]
#[serde(from = "Text")]
pub struct FeatureName {
    /// Templates know the feature by this.
    pub written: Text,
    pub lowercase: Text,
}

impl From<Text> for FeatureName {
    fn from(written: Text) -> Self {
        Self { lowercase: written.to_lowercase().into(), written }
    }
}

impl Term {
    pub fn expressions(&self) -> impl Iterator<Item = NamedExpression<'_>> + Clone {
        self.match_expressions.as_deref().unwrap_or_default().iter().map(|(name, it)| (name, it))
    }

    /// Why the term is false, or none if it is true.
    pub fn mismatch(
        &self,
        node: &mut Node,
        found: &mut MatchedElements,
    ) -> Result<Option<Mismatch<'_>>, MatchError> {
        fuel::charge(FUEL_PER_TERM)?;
        let kinds = node.kinds(&self.feature.lowercase);
        if !kinds.exists() {
            return Ok(Some(Mismatch::NoFeature));
        }
        let mut search = Search { feature: &self.feature.lowercase, kinds, node, found };
        if self.match_expressions.is_some()
            && let Some(mismatch) = search.expressions(self.expressions())?
        {
            return Ok(Some(mismatch));
        }
        let Some(expression) = &self.match_name else { return Ok(None) };
        let is_found = search.names(expression).map_err(MatchError::MatchName)?;
        Ok(if is_found { None } else { Some(Mismatch::NoName(expression)) })
    }

    /// Finds a mistake that is visible without a node.
    pub fn check(&self) -> Result<(), MatchError> {
        for (name, expression) in self.expressions() {
            if let Err(cause) = expression.check() {
                return Err(MatchError::MatchExpression { name: Excerpt::of(name), cause });
            }
        }
        match &self.match_name {
            Some(expression) => expression.check().map_err(MatchError::MatchName),
            None => Ok(()),
        }
    }
}

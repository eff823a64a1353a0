//! One entry of `matchFeatures`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::expression::Expression;
use crate::fuel;
use crate::node::Node;
use crate::search::{MatchError, MatchedElements, Mismatch, NamedExpression, Search};
use crate::text::{Excerpt, Text};

const FUEL_PER_TERM: u64 = 1_000;

/// One entry of `matchFeatures`: a feature, and the expressions that its elements must satisfy.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a term")]
pub struct Term {
    pub feature: FeatureName,
    #[serde(default, deserialize_with = "by_name")]
    match_expressions: Option<Vec<(Text, Expression)>>,
    pub match_name: Option<Expression>,
}

/// Decodes `matchExpressions` into a list sorted by name. It is iterated for each instance, and a
/// list is much quicker to iterate than a tree.
fn by_name<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<(Text, Expression)>>, D::Error> {
    Ok(Option::<BTreeMap<_, _>>::deserialize(deserializer)?.map(Vec::from_iter))
}

/// The name of a feature in two spellings, because nfd-master looks a feature up in lower case but
/// gives it to templates as written.
#[derive(Deserialize)]
#[serde(from = "Text")]
pub struct FeatureName {
    /// The spelling by which templates know the feature.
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

    /// Returns why the term is false, or `None` if it is true.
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

    /// Returns any error that can be found without a node.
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

//! Searches one feature's flags, attributes and instances for elements that satisfy a term.

use crate::expression::{Expression, ExpressionError, Found};
use crate::features::Kinds;
use crate::fuel::{self, OutOfFuel};
use crate::node::{Attributes, Node};
use crate::text::{Excerpt, Text};

const FUEL_PER_LOOK_UP: u64 = 1_000;
const FUEL_TO_COPY_BYTE: u64 = 4;
const FUEL_PER_INSTANCE: u64 = 100;
/// The cost of keeping an element, and of later turning it into template data.
const FUEL_PER_ELEMENT: u64 = 3_000;

/// The reason why a term could not be evaluated, with the part of the term that failed.
#[derive(Debug, thiserror::Error)]
pub enum MatchError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error("{name}: {cause}")]
    MatchExpression { name: Excerpt, cause: ExpressionError },
    #[error("matchName: {0}")]
    MatchName(ExpressionError),
}

/// One entry of `matchExpressions`: an element's name, and the expression that it must satisfy.
pub type NamedExpression<'r> = (&'r Text, &'r Expression);

/// The reason why a term is false for a node.
pub enum Mismatch<'r> {
    /// The node does not have the feature.
    NoFeature,
    /// No flag or attribute satisfies this entry.
    Element(NamedExpression<'r>),
    /// The feature's list of instances is empty.
    NoInstances,
    /// No instance satisfies every expression. The one at index `closest` got furthest, and then
    /// failed `unmet`.
    NoMatchingInstance { closest: u32, unmet: NamedExpression<'r> },
    /// No element's name satisfies `matchName`.
    NoName(&'r Expression),
}

/// A flag, an attribute or an instance that a term matched, which the rule's templates can read.
pub enum Element {
    Flag(Text),
    Attribute(Text, Text),
    Instance(Attributes),
}

/// The elements that a term matched. They are collected only if the rule has a template, because
/// that costs fuel.
pub struct MatchedElements(Option<Vec<Element>>);

impl MatchedElements {
    pub fn new(is_wanted: bool) -> Self {
        Self(is_wanted.then(Vec::new))
    }

    pub fn into_elements(self) -> Option<Vec<Element>> {
        self.0
    }

    fn add(
        &mut self,
        element: impl FnOnce() -> Result<Element, OutOfFuel>,
    ) -> Result<(), OutOfFuel> {
        if let Some(elements) = &mut self.0 {
            fuel::charge(FUEL_PER_ELEMENT)?;
            elements.push(element()?);
        }
        Ok(())
    }

    fn clear(&mut self) {
        if let Some(elements) = &mut self.0 {
            elements.clear();
        }
    }
}

/// A search through one feature of one node, which adds what it matches to `found`.
pub struct Search<'a, 'n> {
    pub feature: &'a Text,
    pub kinds: Kinds,
    pub node: &'a mut Node<'n>,
    pub found: &'a mut MatchedElements,
}

impl Search<'_, '_> {
    /// Returns why `matchExpressions` is false, if it is. All entries must be satisfied by flags
    /// and attributes together, or by one instance.
    pub fn expressions<'r>(
        &mut self,
        expressions: impl Iterator<Item = NamedExpression<'r>> + Clone,
    ) -> Result<Option<Mismatch<'r>>, MatchError> {
        if !self.kinds.flags && !self.kinds.attributes {
            return self.instances(expressions);
        }
        let unmet = first_unmet(expressions.clone(), |_, named| self.flag_or_attribute(named))?;
        if unmet.is_some() {
            self.found.clear();
        }
        if self.kinds.instances && self.instances(expressions)?.is_none() {
            return Ok(None);
        }
        Ok(unmet.map(|(_, named)| Mismatch::Element(named)))
    }

    fn flag_or_attribute(
        &mut self,
        (name, expression): NamedExpression,
    ) -> Result<bool, ExpressionError> {
        fuel::charge(FUEL_PER_LOOK_UP)?;
        let (mut holds_for_any, mut holds_for_all) = (false, true);
        let mut tally = |holds| {
            holds_for_any |= holds;
            holds_for_all &= holds;
            holds
        };
        if self.kinds.flags {
            let is_set = self.node.features.has_flag(self.feature, name);
            if tally(expression.holds(if is_set { Found::Flag } else { Found::Nothing })?) {
                self.found.add(|| Ok(Element::Flag(name.clone())))?;
            }
        }
        if self.kinds.attributes {
            let value = self.node.attribute(self.feature, name);
            fuel::charge_each(value.as_deref().map_or(0, str::len), FUEL_TO_COPY_BYTE)?;
            if tally(expression.holds(value.as_deref().into())?) {
                self.found
                    .add(|| Ok(Element::Attribute(name.clone(), value.unwrap_or_default())))?;
            }
        }
        Ok(if expression.wants_absence() { holds_for_all } else { holds_for_any })
    }

    /// Looks for instances that satisfy all entries. It continues after a match, since any instance
    /// may raise an error.
    fn instances<'r>(
        &mut self,
        expressions: impl Iterator<Item = NamedExpression<'r>> + Clone,
    ) -> Result<Option<Mismatch<'r>>, MatchError> {
        let count = self.node.instance_count(self.feature)?;
        fuel::charge_each(count as usize, FUEL_PER_INSTANCE)?;
        let mut columns = Vec::new();
        let (mut is_found, mut furthest, mut mismatch) = (false, None, Mismatch::NoInstances);
        for index in 0..count {
            let unmet = first_unmet(expressions.clone(), |place, (name, expression)| {
                if place == columns.len() {
                    columns.push(self.node.column(self.feature, name, count));
                }
                let column = columns[place].as_ref().map_err(|cause| *cause)?;
                expression.holds(column[index as usize].as_deref().into())
            })?;
            match unmet {
                None => {
                    is_found = true;
                    self.add_instance(index)?;
                }
                Some((place, named)) if Some(place) > furthest => {
                    furthest = Some(place);
                    mismatch = Mismatch::NoMatchingInstance { closest: index, unmet: named };
                }
                Some(_) => {}
            }
        }
        Ok(if is_found { None } else { Some(mismatch) })
    }

    /// Whether any element's name satisfies the expression.
    pub fn names(&mut self, expression: &Expression) -> Result<bool, ExpressionError> {
        let accepts = |name: &str| expression.holds(Found::Value(name));
        let mut hits = Vec::new();
        if self.kinds.flags {
            for name in self.node.flag_names(self.feature)?.iter() {
                if accepts(name)? {
                    hits.push((name.clone(), None));
                }
            }
        }
        if self.kinds.attributes {
            for (name, value) in self.node.attributes(self.feature)?.iter() {
                if accepts(name)? {
                    hits.push((name.clone(), Some(value.clone())));
                }
            }
        }
        if self.kinds.flags && self.kinds.attributes {
            hits.sort();
        }
        let mut is_found = !hits.is_empty();
        for (name, value) in hits {
            self.found.add(|| match value {
                Some(value) => Ok(Element::Attribute(name, value)),
                None => Ok(Element::Flag(name)),
            })?;
        }

        for index in 0..self.node.instance_count(self.feature)? {
            let mut is_hit = false;
            for (name, _) in self.node.instance(self.feature, index)?.iter() {
                is_hit |= accepts(name)?;
            }
            if is_hit {
                is_found = true;
                self.add_instance(index)?;
            }
        }
        Ok(is_found)
    }

    fn add_instance(&mut self, index: u32) -> Result<(), OutOfFuel> {
        self.found.add(|| {
            let attributes = self.node.instance(self.feature, index)?;
            fuel::charge_each(attributes.len(), FUEL_PER_ELEMENT / 4)?;
            Ok(Element::Instance(attributes))
        })
    }
}

/// Returns the first entry that is false, with its position. nfd-master tries entries in random
/// order, so with one that is false and one that fails it gives either result. Here false wins.
fn first_unmet<'r>(
    expressions: impl Iterator<Item = NamedExpression<'r>>,
    mut is_met: impl FnMut(usize, NamedExpression<'r>) -> Result<bool, ExpressionError>,
) -> Result<Option<(usize, NamedExpression<'r>)>, MatchError> {
    let error = |name: &str, cause| MatchError::MatchExpression { name: Excerpt::of(name), cause };
    let mut first_error = None;
    for (place, named @ (name, _)) in expressions.enumerate() {
        match is_met(place, named) {
            Ok(true) => {}
            Ok(false) => return Ok(Some((place, named))),
            Err(cause) if fuel::is_exhausted() => return Err(error(name, cause)),
            Err(cause) if first_error.is_none() => first_error = Some((name, cause)),
            Err(_) => {}
        }
    }
    match first_error {
        Some((name, cause)) => Err(error(name, cause)),
        None => Ok(None),
    }
}

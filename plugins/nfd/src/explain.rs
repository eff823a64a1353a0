//! Says why a rule did not match. Nothing here charges fuel or fills a cache, since an answer must
//! be the same whether or not it is explained.

use crate::node::Node;
use crate::rule::FalseTerm;
use crate::search::{Mismatch, NamedExpression};
use crate::term::Term;
use crate::text::{excerpt, listed, quoted};

/// Returns the note for a rule that did not match because of these terms.
pub fn mismatches(mismatches: &[FalseTerm], node: &Node) -> String {
    let is_match_any = mismatches.iter().any(|mismatch| mismatch.field.branch.is_some());
    let reasons = listed(mismatches, "; ", |it| {
        format!("{}: {}", it.field.path(), why(it.field.term, &it.mismatch, node))
    });
    format!("{}: {reasons}", if is_match_any { "no branch matched" } else { "did not match" })
}

fn why(term: &Term, mismatch: &Mismatch, node: &Node) -> String {
    let feature = &term.feature.lowercase;
    match *mismatch {
        Mismatch::NoFeature => "the node does not have this feature".into(),
        Mismatch::Element(named @ (name, _)) => {
            let has = match node.attribute(feature, name) {
                Some(value) => quoted(&value),
                None if node.features.has_flag(feature, name) => "it as a flag".into(),
                None => "no such element".into(),
            };
            format!("wants {}, but the node has {has}", wanted(named))
        }
        Mismatch::NoInstances => "the node has no instances".into(),
        Mismatch::NoMatchingInstance { closest, unmet: (name, _) } => {
            let expressions: Vec<_> = term.expressions().collect();
            let has = match node.features.instance_attribute(feature, closest, name) {
                Some(value) => format!("{} {}", excerpt(name), quoted(&value)),
                None => format!("no {}", excerpt(name)),
            };
            format!(
                "wants an instance with {}, but the closest of {} has {has}",
                listed(&expressions, ", ", |named| wanted(*named)),
                node.features.instance_count(feature),
            )
        }
        Mismatch::NoName(expression) => format!("no element's name satisfies {expression}"),
    }
}

fn wanted((name, expression): NamedExpression) -> String {
    format!("{} {expression}", excerpt(name))
}

//! Says why a rule did not match. Nothing here burns fuel or fills a cache, since an answer must
//! be the same whether or not it is explained.

use crate::node::Node;
use crate::rule::FalseTerm;
use crate::search::{Demand, Miss};
use crate::term::Term;
use crate::text::{excerpt, listed, quoted};

pub fn misses(misses: &[FalseTerm], node: &Node) -> String {
    let is_match_any = misses.iter().any(|miss| miss.field.branch.is_some());
    let reasons = listed(misses, "; ", |it| {
        format!("{}: {}", it.field.path(), why(it.field.term, &it.miss, node))
    });
    format!("{}: {reasons}", if is_match_any { "no branch matched" } else { "did not match" })
}

fn why(term: &Term, miss: &Miss, node: &Node) -> String {
    let feature = &term.feature.lowercase;
    match *miss {
        Miss::NoFeature => "the node does not have this feature".into(),
        Miss::Element(demand @ (name, _)) => {
            let has = match node.attribute(feature, name) {
                Some(value) => quoted(&value),
                None if node.features.has_flag(feature, name) => "it as a flag".into(),
                None => "no such element".into(),
            };
            format!("wants {}, but the node has {has}", wanted(demand))
        }
        Miss::NoInstance(None) => "the node has no instances".into(),
        Miss::NoInstance(Some((index, (name, _)))) => {
            let demands: Vec<_> = term.demands().collect();
            let has = match node.features.instance_attribute(feature, index, name) {
                Some(value) => format!("{} {}", excerpt(name), quoted(&value)),
                None => format!("no {}", excerpt(name)),
            };
            format!(
                "wants an instance with {}, but the closest of {} has {has}",
                listed(&demands, ", ", |demand| wanted(*demand)),
                node.features.instance_count(feature),
            )
        }
        Miss::NoName(expression) => format!("no element's name satisfies {expression}"),
    }
}

fn wanted((name, expression): Demand) -> String {
    format!("{} {expression}", excerpt(name))
}

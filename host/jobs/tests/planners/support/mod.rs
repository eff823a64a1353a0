use std::sync::Arc;

use nodeward_jobs::cidr::planner::{Answer, Cidr, Request};
use nodeward_jobs::drain::planner as drain;
use nodeward_model::node::Node;
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::prefix::{PodCidr, Prefix};
use nodeward_model::text::Text;

pub fn node(name: &str) -> Arc<Node> {
    Arc::new(Node { name: name.into(), uid: name.into(), ..Node::default() })
}

pub fn with_cidrs(node: &Node, cidrs: &[Prefix]) -> Arc<Node> {
    let pod_cidrs = cidrs.iter().map(|cidr| PodCidr::read(&cidr.to_string())).collect();
    Arc::new(Node { pod_cidrs, ..node.clone() })
}

type Script<'a> = Box<dyn FnMut(&Request, &mut Answer) -> Result<(), Fault> + 'a>;

/// A `cidr` policy that is a closure.
pub struct Scripted<'a>(Text, Script<'a>);

impl<'a> Scripted<'a> {
    pub fn new(script: impl FnMut(&Request, &mut Answer) -> Result<(), Fault> + 'a) -> Self {
        Self("scripted".into(), Box::new(script))
    }

    /// Prefers every range, as they come.
    pub fn in_order() -> Self {
        Self::new(|request, answer| {
            request
                .allocations
                .ranges()
                .iter()
                .try_for_each(|r| answer.prefer(&r.name, "").map(drop))
        })
    }
}

impl Policy<Cidr> for Scripted<'_> {
    fn name(&self) -> &Text {
        &self.0
    }

    fn decide(&mut self, request: &Request) -> Result<Answer, Fault> {
        let mut answer = Answer::default();
        (self.1)(request, &mut answer).map(|()| answer)
    }
}

/// A `drain-order` policy that lets every node of the pool go, whatever the budget.
pub struct AllowAll(pub Text);

impl Policy<drain::DrainOrder> for AllowAll {
    fn name(&self) -> &Text {
        &self.0
    }

    fn decide(&mut self, request: &Arc<drain::Request>) -> Result<drain::Answer, Fault> {
        let mut answer = drain::Answer::default();
        request.members.iter().try_for_each(|member| answer.go(&member.node.name, ""))?;
        Ok(answer)
    }
}

//! Tests of a `node-health` policy.

pub use super::{FakeContext, FakeNode};
pub use crate::fake::fixtures::health::FakeRequest;
pub use crate::fake::fixtures::pod::FakePod;
pub use crate::fake::health::Decision;
use crate::node_health::{Answer, Policy, Request};

super::runner::define_runner!();

impl<P: Policy> Loaded<P> {
    /// Fails if the policy does.
    pub fn decide(&self, request: &FakeRequest) -> Result<Decision, String> {
        let answer = Answer(Default::default());
        self.policy.decide(&Request(request.clone()), &answer).map_err(|it| it.to_string())?;
        Ok(answer.0.take())
    }
}

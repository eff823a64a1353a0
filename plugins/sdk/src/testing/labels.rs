//! Tests of a `labels` policy.

use super::invalid_answer::InvalidAnswer;
pub use super::{FakeContext, FakeNode};
pub use crate::fake::fixtures::labels::{FakeFeatures, FakeRequest};
use crate::fake::labels::Recorded;
pub use crate::fake::labels_decision::Decision;
use crate::labels::{Answer, Policy, Request};

super::runner::define_runner!();

impl<P: Policy> Loaded<P> {
    /// Fails if the policy does, or if it names an object that it does not read.
    pub fn decide(&self, request: &FakeRequest) -> Result<Decision, String> {
        let answer = Answer { recorded: Default::default(), is_explaining: request.is_explaining };
        let request = Request { given: request.clone(), has_read_features: false.into() };
        self.policy.decide(&request, &answer).map_err(|error| error.to_string())?;

        if request.has_read_features.get() && request.given.features.is_none() {
            answer.partial("", "the node has no NodeFeature");
        }
        let Recorded { decision, cited_objects, .. } = answer.recorded.take();
        for object in cited_objects.iter().chain(&decision.groups) {
            if !self.context.given.has_object(object) {
                return Err(InvalidAnswer::UnknownObject(object.clone()).to_string());
            }
        }
        Ok(decision)
    }
}

//! Each policy's last answer for each pool, which is used again while nothing that it read changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nodeward_model::policy::{Fault, Policy};
use nodeward_model::text::Text;

use super::planner::{Answer, DrainOrder, Request};

/// The answers of the last pass and of this one, keyed by the policy's name and the pool's.
#[derive(Default)]
struct Passes {
    last: HashMap<(Text, Text), (Arc<Request>, Answer)>,
    this: HashMap<(Text, Text), (Arc<Request>, Answer)>,
}

/// The remembered answers. Clones share one record.
#[derive(Clone, Default)]
pub(super) struct LastAnswers(Arc<Mutex<Passes>>);

impl LastAnswers {
    /// Ends a pass, and forgets each answer that it did not use.
    pub fn end_pass(&self) {
        let mut passes = self.lock();
        passes.last = std::mem::take(&mut passes.this);
    }

    fn lock(&self) -> MutexGuard<'_, Passes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A policy that is not run for as long as its last answer stands.
pub(super) struct Remembering<P>(pub P, pub LastAnswers);

impl<P: Policy<DrainOrder>> Policy<DrainOrder> for Remembering<P> {
    fn name(&self) -> &Text {
        self.0.name()
    }

    fn version(&self) -> &str {
        self.0.version()
    }

    fn decide(&mut self, request: &Arc<Request>) -> Result<Answer, Fault> {
        let (key, mut passes) = ((self.0.name().clone(), request.pool.name.clone()), self.1.lock());
        let answer = match passes.last.remove(&key) {
            Some((old, answer)) if answer.stands(&old, request) => answer,
            _ => self.0.decide(request)?,
        };
        passes.this.insert(key, (request.clone(), answer.clone()));
        Ok(answer)
    }
}

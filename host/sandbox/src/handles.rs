//! The handles that a guest holds. Each stands for an index into the request or the answer, and
//! is good for one call.

use std::collections::HashMap;

use nodeward_model::policy::Fault;
use wasmtime::component::Resource;

/// The table of handles that one instance holds.
#[derive(Debug, Default)]
pub struct Handles {
    live: HashMap<u32, usize>,
    /// The last handle given out. None is reused, so that one kept from an earlier call cannot name
    /// something else.
    next: u32,
    limit: usize,
    /// How many handles from earlier calls were never dropped. Some languages drop none.
    abandoned: usize,
}

impl Handles {
    pub fn begin_call(&mut self, limit: usize) {
        self.limit = limit;
    }

    pub fn end_call(&mut self) {
        self.abandoned += self.live.len();
        self.live.clear();
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Whether the instance should be replaced, before abandoned handles make a call hit its limit.
    pub fn needs_new_instance(&self) -> bool {
        self.abandoned > self.limit || self.next > u32::MAX / 2
    }

    /// Creates a handle for the guest to own.
    pub fn give<T>(&mut self, index: usize) -> Result<Resource<T>, Fault> {
        self.add(index).map(Resource::new_own)
    }

    /// Creates a borrowed handle, for an argument of the call.
    pub fn lend<T>(&mut self) -> Result<Resource<T>, Fault> {
        self.add(0).map(Resource::new_borrow)
    }

    fn add(&mut self, index: usize) -> Result<u32, Fault> {
        let next = self.next.checked_add(1).filter(|_| self.live.len() < self.limit);
        self.next = next.ok_or(Fault::TooManyHandles(self.limit))?;
        self.live.insert(self.next, index);
        Ok(self.next)
    }

    /// Returns the index that a handle stands for, unless it is from an earlier call.
    pub fn index<T>(&self, handle: &Resource<T>) -> Result<usize, Fault> {
        self.live.get(&handle.rep()).copied().ok_or(Fault::StaleHandle)
    }

    pub fn release<T>(&mut self, handle: Resource<T>) -> wasmtime::Result<()> {
        self.live.remove(&handle.rep());
        Ok(())
    }
}

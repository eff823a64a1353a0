//! What the host keeps for one instance, and the `host` interface.

use std::sync::Arc;

use jiff::tz::TimeZone;
use nodeward_model::node_reads::Field;
use nodeward_model::policy::{Fault, Hook, MAX_TEXT_BYTES};
use nodeward_model::reads::{ObjectId, Reads};
use nodeward_model::text::printable;
use nodeward_model::{UnixTime, Version, quantity};
use wasmtime::component::Resource;
use wasmtime::{ResourceLimiter, Result};

use crate::Limits;
use crate::bindings::host::{self, Context, Level, ObjectRef};
use crate::handles::Handles;
use crate::log::Log;

/// Fuel does not run while the host works for a guest, so the host charges for it.
const FUEL_PER_HOST_CALL: u64 = 100;
const FUEL_PER_ITEM: u64 = 50;

const MAX_WARNINGS: usize = 32;
/// The limit on each of core instances, memories and tables. A component needs a few.
const MAX_PARTS: usize = 64;

/// The host's data for one instance, through which imports reach the request and are charged fuel.
pub struct State<H: Hook> {
    /// The request and the answer so far, which are present only during `decide`.
    pub(crate) call: Option<(H::Request, H::Answer)>,
    pub handles: Handles,
    pub(crate) log: Log,
    pub(crate) warnings: Vec<String>,
    pub(crate) memory: Memory,
    /// What the host may still spend on this call.
    pub(crate) host_fuel: u64,
    /// The source of random bytes. It starts afresh with each call, so that no answer depends on
    /// the one before.
    pub(crate) random: fastrand::Rng,
    fuel_limit: u64,
    reads: Arc<Reads>,
}

impl<H: Hook> State<H> {
    pub(crate) fn new(reads: Arc<Reads>, limits: &Limits) -> Self {
        let memory = Memory { used: 0, limit: limits.memory };
        let (handles, log, warnings) = Default::default();
        Self {
            call: None,
            handles,
            log,
            warnings,
            memory,
            host_fuel: 0,
            random: fastrand::Rng::with_seed(0),
            fuel_limit: limits.fuel,
            reads,
        }
    }

    fn charge(&mut self, fuel: u64) -> Result<(), Fault> {
        self.host_fuel =
            self.host_fuel.checked_sub(fuel).ok_or(Fault::OutOfFuel(self.fuel_limit))?;
        Ok(())
    }

    /// Pays for one call to the host that copies this many bytes.
    pub fn pay(&mut self, bytes: usize) -> Result<(), Fault> {
        self.charge(FUEL_PER_HOST_CALL + bytes as u64)
    }

    /// Pays for a call to the host, and returns the index that its handle stands for. Every import
    /// begins with this.
    pub fn enter<T>(&mut self, handle: &Resource<T>) -> Result<usize, Fault> {
        self.pay(0)?;
        self.handles.index(handle)
    }

    /// Pays for looking through this many items.
    pub fn scan(&mut self, items: usize) -> Result<(), Fault> {
        self.charge(FUEL_PER_ITEM * items as u64)
    }

    /// Pays for a list on its way to the guest.
    pub fn list<T>(&mut self, items: Vec<T>) -> Result<Vec<T>> {
        self.scan(items.len())?;
        Ok(items)
    }

    /// Returns the identity of an object that the policy reads, for an answer that refers to it.
    pub fn object(&self, ObjectRef { read, index }: &ObjectRef) -> Result<Arc<ObjectId>, Fault> {
        let found = self.reads.get(read).and_then(|objects| objects.get(*index as usize));
        found.map(|object| object.id.clone()).ok_or_else(|| {
            Fault::Trapped(format!("it reads no object {index} of \"{}\"", printable(read, 80)))
        })
    }

    /// Pays for a call to a method of the request, and returns the request.
    pub fn enter_request<T>(&mut self, handle: &Resource<T>) -> Result<&H::Request, Fault> {
        self.enter(handle)?;
        self.request()
    }

    /// Pays for a call to a method of the answer, and returns the answer.
    pub fn enter_answer<T>(&mut self, handle: &Resource<T>) -> Result<&mut H::Answer, Fault> {
        self.enter(handle)?;
        self.answer()
    }

    /// Pays for a call, and returns the state with the index that the handle stands for.
    pub fn enter_at<T>(&mut self, handle: &Resource<T>) -> Result<(&mut Self, usize), Fault> {
        let index = self.enter(handle)?;
        Ok((self, index))
    }

    /// Records that the answer depends on one key of a field of nodes, or on the whole field.
    pub fn record_read(&mut self, field: Field, key: Option<&str>) -> Result<(), Fault> {
        H::node_reads(self.answer()?).iter_mut().for_each(|reads| reads.add(field, key));
        Ok(())
    }

    /// Returns the time of the request, if this is a call of a hook whose requests have one.
    pub fn read_time(&mut self) -> Option<UnixTime> {
        self.call.as_mut().and_then(|(request, answer)| H::read_time(request, answer))
    }

    /// Creates a handle for each of these indexes.
    pub fn give_all<T>(
        &mut self,
        indexes: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Resource<T>>, Fault> {
        indexes.into_iter().map(|index| self.handles.give(index)).collect()
    }

    pub fn request(&self) -> Result<&H::Request, Fault> {
        self.call.as_ref().map(|(request, _)| request).ok_or(Fault::StaleHandle)
    }

    pub fn answer(&mut self) -> Result<&mut H::Answer, Fault> {
        self.call.as_mut().map(|(_, answer)| answer).ok_or(Fault::StaleHandle)
    }
}

impl<H: Hook> host::Host for State<H> {
    fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.pay(message.len())?;
        self.log.write(level, &message);
        Ok(())
    }

    fn parse_quantity(&mut self, text: String) -> Result<Option<f64>> {
        self.pay(text.len())?;
        Ok(quantity::parse(&text))
    }

    fn parse_version(&mut self, text: String) -> Result<Option<host::Version>> {
        self.pay(text.len())?;
        Ok(Version::parse(&text).map(|Version { major, minor, patch }| host::Version {
            major,
            minor,
            patch,
        }))
    }

    fn compare_versions(&mut self, a: String, b: String) -> Result<Option<i8>> {
        self.pay(a.len() + b.len())?;
        Ok(Version::parse(&a).zip(Version::parse(&b)).map(|(a, b)| a.cmp(&b) as i8))
    }
}

impl<H: Hook> host::HostContext for State<H> {
    fn name(&mut self, context: Resource<Context>) -> Result<String> {
        self.enter(&context)?;
        Ok(self.log.policy.to_string())
    }

    fn objects(
        &mut self,
        context: Resource<Context>,
        name: String,
    ) -> Result<Result<Vec<String>, String>> {
        self.enter(&context)?;
        let Some(objects) = self.reads.get(&name).cloned() else {
            return Ok(Err(format!("the policy reads nothing named {name:?}")));
        };
        self.charge(objects.iter().map(|object| object.json.len() as u64).sum())?;
        Ok(Ok(objects.iter().map(|object| object.json.to_string()).collect()))
    }

    fn warn(&mut self, context: Resource<Context>, message: String) -> Result<()> {
        self.enter(&context)?;
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(printable(&message, MAX_TEXT_BYTES));
        }
        Ok(())
    }

    fn has_time_zone(&mut self, context: Resource<Context>, name: String) -> Result<bool> {
        self.enter(&context)?;
        self.pay(name.len())?;
        Ok(TimeZone::get(&name).is_ok())
    }

    fn drop(&mut self, context: Resource<Context>) -> Result<()> {
        self.handles.release(context)
    }
}

/// Limits all memories and tables as one total, since wasmtime's own limits apply to each alone.
pub(crate) struct Memory {
    pub used: usize,
    limit: usize,
}

impl Memory {
    /// Traps rather than refuses, or the guest would abort and hide the cause.
    fn grow(&mut self, bytes: usize) -> Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit { Err(Fault::OutOfMemory(self.limit).into()) } else { Ok(true) }
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}

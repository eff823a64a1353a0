//! Instances, and calls within their limits.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use nodeward_model::policy::{Fault, MAX_TEXT_BYTES, Policy};
use nodeward_model::reads::{Origin, Reads};
use nodeward_model::text::{Text, printable};
use wasmtime::component::{Component, InstancePre, ResourceAny};
use wasmtime::{Store, Trap};

use crate::config::STACK_BYTES;
use crate::error::describe;
use crate::log::{Log, LogLine};
use crate::timer::Timer;
use crate::{Guest, LoadError, State};

/// A call may hold this many handles, and one more for each object of input.
const BASE_HANDLES: usize = 10_000;

/// The most that a guest may pass in one import's arguments, or return.
const MAX_TRANSFER_BYTES: usize = 1 << 20;

/// For the budget of a load, this much of the JSON that it reads counts as one object of input.
const BYTES_PER_OBJECT: usize = 100;

/// A policy that takes longer than this to load gets no parallel instances, which would each load too.
const MAX_SPLIT_LOAD: Duration = Duration::from_millis(250);

/// What one call may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The fuel for a call, at about one unit per instruction. It gets as much again for every
    /// 1,000 objects of input.
    pub fuel: u64,
    /// The bytes that all of an instance's memories and tables may take together.
    pub memory: usize,
    /// The time that a call may take, as a backstop for what fuel cannot see.
    pub timeout: Duration,
}

/// A component that fits its hook. Loading it is cheap, so it is kept for when its reads change.
pub struct Compiled<H: Guest> {
    pub(crate) linked: InstancePre<State<H>>,
    pub(crate) limits: Limits,
    pub(crate) timer: Timer,
    /// Keeps the component in the sandbox's cache, and identifies the module.
    pub(crate) cached: Arc<Component>,
}

impl<H: Guest> Compiled<H> {
    /// Has the policy check its settings, which are JSON.
    pub fn load(&self, name: &str, settings: &str, reads: Reads) -> Result<Loaded<H>, LoadError> {
        let code = Self {
            linked: self.linked.clone(),
            limits: self.limits,
            timer: self.timer.clone(),
            cached: self.cached.clone(),
        };
        Ok(Loaded::new(name.into(), code, settings.into(), reads)?)
    }
}

/// A compiled policy that has accepted its settings.
pub struct Loaded<H: Guest> {
    name: Text,
    code: Compiled<H>,
    settings: String,
    reads: Arc<Reads>,
    warnings: Vec<String>,
    /// The version and the lists that it was loaded from, which the caller fills in.
    pub origin: Origin,
}

/// A run of calls that share an instance, until one of them traps.
pub struct Batch<'a, H: Guest> {
    policy: &'a Loaded<H>,
    instance: Option<Instance<H>>,
    /// The log outlives instances, so that trapping does not renew the allowance of lines.
    log: Log,
    cost: Cost,
    /// The bytes that its instance may take.
    memory_limit: usize,
    /// How long its latest instance took to load.
    load_time: Duration,
}

/// What one call used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub fuel: u64,
    /// The fuel that it was allowed.
    pub budget: u64,
    /// The memory of the whole instance, in bytes.
    pub memory: usize,
}

/// An instantiated component, with the policy resource that its `load` returned.
struct Instance<H: Guest> {
    store: Store<State<H>>,
    exports: H::Exports,
    policy: ResourceAny,
}

impl<H: Guest> Loaded<H> {
    fn new(name: Text, code: Compiled<H>, settings: String, reads: Reads) -> Result<Self, Fault> {
        let mut loaded = Self {
            name,
            code,
            settings,
            reads: reads.into(),
            warnings: Vec::new(),
            origin: Origin::default(),
        };
        loaded.warnings = loaded.batch().instantiate()?.store.into_data().warnings;
        Ok(loaded)
    }

    /// Whether the two differ only in what they have read.
    pub fn is_same_version(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.code.cached, &other.code.cached) && self.settings == other.settings
    }

    /// Returns what the policy reported through `context.warn` as it loaded.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Returns the objects that the policy was loaded with.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// Starts a batch of calls. It costs nothing until the first call.
    pub fn batch(&self) -> Batch<'_, H> {
        Batch {
            policy: self,
            instance: None,
            log: Log::new(self.name.clone()),
            cost: Cost::default(),
            memory_limit: self.code.limits.memory,
            load_time: Duration::ZERO,
        }
    }

    /// Starts a batch whose log is captured for [`Batch::take_log`], and not written.
    pub fn quiet_batch(&self) -> Batch<'_, H> {
        let mut batch = self.batch();
        batch.log.captured = Some(Vec::new());
        batch
    }
}

impl<H: Guest> Batch<'_, H> {
    /// Instantiates the policy now, so that the first call does not have to.
    pub fn warm(&mut self) -> Result<(), Fault> {
        if self.instance.is_none() {
            self.instance = Some(self.instantiate()?);
        }
        Ok(())
    }

    /// Returns what the last call used.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// Takes the lines that a quiet batch has captured.
    pub fn take_log(&mut self) -> Vec<LogLine> {
        self.log.take()
    }

    fn instantiate(&mut self) -> Result<Instance<H>, Fault> {
        let Loaded { code: Compiled { linked, limits, .. }, settings, reads, .. } = self.policy;
        let limits = Limits { memory: self.memory_limit, ..*limits };
        let mut store = Store::new(linked.engine(), State::new(reads.clone(), &limits));
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);

        let began = Instant::now();
        let size =
            reads.values().flatten().map(|object| object.json.len() / BYTES_PER_OBJECT).sum();
        let loaded = self.run_limited(&mut store, "its settings".into(), size, |store| {
            let instance = linked.instantiate(&mut *store)?;
            let exports = H::exports(store, &instance)?;
            Ok(H::load(&exports, store, settings)?.map(|policy| (exports, policy)))
        })?;
        self.load_time = began.elapsed();
        let (exports, policy) = loaded.map_err(failed)?;
        Ok(Instance { store, exports, policy })
    }

    /// Runs guest code within the limits for an input of this size. After an error the store is of
    /// no further use.
    fn run_limited<T>(
        &mut self,
        store: &mut Store<State<H>>,
        subject: String,
        size: usize,
        run: impl FnOnce(&mut Store<State<H>>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let Limits { fuel, timeout, .. } = self.policy.code.limits;
        let budget = fuel.saturating_add((fuel / 1000).saturating_mul(size as u64));
        // This counts the guest's own resources too, and what earlier calls left behind.
        store.set_max_component_handles(4 * (BASE_HANDLES + size));

        self.log.begin_call(subject);
        let state = store.data_mut();
        state.host_fuel = budget;
        state.random.seed(0);
        state.handles.begin_call(BASE_HANDLES + size);
        std::mem::swap(&mut state.log, &mut self.log);

        let result =
            store.set_fuel(budget).and_then(|()| self.policy.code.timer.limit(store, timeout, run));

        let fuel_left = store.get_fuel().unwrap_or(0);
        let state = store.data_mut();
        std::mem::swap(&mut state.log, &mut self.log);
        state.handles.end_call();
        self.log.end_line();
        // The guest and the host have one budget between them.
        let spent = (budget - fuel_left).saturating_add(budget - state.host_fuel);
        self.cost = Cost { fuel: spent, budget, memory: state.memory.used };
        match result {
            Ok(_) if spent > budget => Err(Fault::OutOfFuel(fuel)),
            Ok(value) => Ok(value),
            Err(error) => Err(self.classify(&error, state)),
        }
    }

    /// Turns a wasmtime error into the fault that names the limit or the cause.
    fn classify(&mut self, error: &wasmtime::Error, state: &State<H>) -> Fault {
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return fault.clone();
        }
        let text = describe(error);
        match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => Fault::OutOfFuel(self.policy.code.limits.fuel),
            Some(Trap::Interrupt) => Fault::TimedOut(self.policy.code.limits.timeout),
            Some(Trap::StackOverflow) => Fault::StackOverflow(STACK_BYTES),
            Some(Trap::UnreachableCodeReached) => {
                Fault::Trapped(self.log.trap_message().unwrap_or(text))
            }
            // wasmtime has no public types for these two.
            _ if text.contains("too much data is being copied") => {
                Fault::AnswerTooLarge { limit: MAX_TRANSFER_BYTES, unit: "bytes at once" }
            }
            _ if text.contains("handle limit exceeded") => {
                Fault::TooManyHandles(state.handles.limit())
            }
            _ => Fault::Trapped(text),
        }
    }
}

impl<H: Guest> Policy<H> for Batch<'_, H> {
    fn name(&self) -> &Text {
        &self.policy.name
    }

    fn version(&self) -> &str {
        &self.policy.origin.digest
    }

    fn decide(&mut self, request: &H::Request) -> Result<H::Answer, Fault> {
        let Instance { mut store, exports, policy } = match self.instance.take() {
            Some(instance) => instance,
            None => self.instantiate()?,
        };
        let mut answer = H::Answer::default();
        *H::node_reads(&mut answer) = Some(Default::default());
        store.data_mut().call = Some((request.clone(), answer));
        let outcome =
            self.run_limited(&mut store, H::subject(request), H::size(request), |store| {
                H::decide(&exports, store, policy)
            })?;

        let (_, answer) = store.data_mut().call.take().ok_or(Fault::StaleHandle)?;
        if !store.data().handles.needs_new_instance() {
            self.instance = Some(Instance { store, exports, policy });
        }
        outcome.map(|()| answer).map_err(failed)
    }

    /// Makes one instance for each core, as far as the unused memory gives each of them room to
    /// grow to twice the size of this one. A quiet batch is not split, since its log is read in order.
    fn split(&self) -> Vec<Box<dyn Policy<H> + Send + '_>> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let unused = self.memory_limit.saturating_sub(self.cost.memory);
        let count = cores.min(unused / (2 * self.cost.memory).max(1));
        if count < 2 || self.load_time > MAX_SPLIT_LOAD || self.log.captured.is_some() {
            return Vec::new();
        }
        let part = |_| Box::new(Batch { memory_limit: unused / count, ..self.policy.batch() }) as _;
        (0..count).map(part).collect()
    }
}

fn failed(message: String) -> Fault {
    Fault::Failed(printable(&message, MAX_TEXT_BYTES))
}

//! What differs from hook to hook.

use nodeward_model::evaluation::Evaluate;
use nodeward_model::node::Node;
use wasmtime::component::{Instance, Linker, Resource, ResourceAny};
use wasmtime::{Result, Store};

use crate::State;
use crate::bindings::host::Context;

/// A hook that a component can implement.
pub trait Guest: Evaluate + Sized {
    /// The interfaces of the contract that it may import.
    const IMPORTS: &'static [&'static str];

    type Exports: Send;

    fn link(linker: &mut Linker<State<Self>>) -> Result<()>;

    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<Self::Exports>;

    fn load(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        settings: &str,
        context: Resource<Context>,
    ) -> Result<Result<ResourceAny, String>>;

    fn decide(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Result<Result<(), String>>;

    /// The node that a `node` handle stands for.
    fn node(request: &Self::Request, index: usize) -> Option<&Node>;
}

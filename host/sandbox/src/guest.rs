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

    /// The typed functions that the component exports for this hook.
    type Exports: Send;

    /// Adds the hook's imports to the linker.
    fn link(linker: &mut Linker<State<Self>>) -> Result<()>;

    /// Looks up the hook's functions in an instance.
    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<Self::Exports>;

    /// Calls the guest's `load`. The outer error is a trap, and the inner one is the policy's own
    /// message.
    fn load(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        settings: &str,
        context: Resource<Context>,
    ) -> Result<Result<ResourceAny, String>>;

    /// Asks the guest about the request in the store. The errors are as for [`Self::load`].
    fn decide(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Result<Result<(), String>>;

    /// Returns the node that a `node` handle stands for.
    fn node(request: &Self::Request, index: usize) -> Option<&Node>;
}

//! What differs from hook to hook.

use nodeward_core::node::Node;
use nodeward_core::rehearsal::Rehearse;
use wasmtime::component::{Instance, Linker, Resource, ResourceAny};
use wasmtime::{Result, Store};

use crate::bindings::host::Context;
use crate::state::State;

/// A hook that a component can implement.
pub trait Guest: Rehearse + Sized {
    /// The interfaces of the contract that it may import.
    const IMPORTS: &'static [&'static str];

    #[doc(hidden)]
    type Exports: Send;

    #[doc(hidden)]
    fn link(linker: &mut Linker<State<Self>>) -> Result<()>;

    #[doc(hidden)]
    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<Self::Exports>;

    #[doc(hidden)]
    fn load(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        settings: &str,
        context: Resource<Context>,
    ) -> Result<Result<ResourceAny, String>>;

    #[doc(hidden)]
    fn decide(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Result<Result<(), String>>;

    /// The node that a `node` handle stands for.
    #[doc(hidden)]
    fn node(request: &Self::Request, index: usize) -> Option<&Node>;
}

//! What differs from hook to hook.

use nodeward_model::evaluation::Evaluate;
use wasmtime::component::{Instance, Linker, ResourceAny};
use wasmtime::{Result, Store};

use crate::State;

/// The result of a call into a guest. The outer error is a trap, and the inner one is the policy's
/// own message.
pub type Called<T> = Result<Result<T, String>>;

/// A hook that a component can implement. [`guest!`](crate::guest) implements this.
pub trait Guest: Evaluate + Sized {
    /// The interface of the contract that it may import, besides `host` and `nodes`.
    const INTERFACE: &'static str;

    /// The typed functions that the component exports for this hook.
    type Exports: Send;

    /// Adds the hook's imports to the linker.
    fn link(linker: &mut Linker<State<Self>>) -> Result<()>;

    /// Looks up the hook's functions in an instance.
    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<Self::Exports>;

    /// Has the guest check its settings, and returns its policy resource.
    fn load(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        settings: &str,
    ) -> Called<ResourceAny>;

    /// Asks the guest about the request in the store.
    fn decide(
        exports: &Self::Exports,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Called<()>;
}

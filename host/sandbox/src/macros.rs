//! The two macros with which a hook binds its WIT world.

/// Generates the bindings of a WIT world in a module `bindings`, and implements [`Guest`](crate::Guest)
/// for a hook. It takes the hook, the world, the hook's own imported interface, and the names that
/// the bindings give to the world and to its exported interface.
#[macro_export]
macro_rules! guest {
    ($hook:ty, world: $world:literal, imports: $imports:literal, exports: $exports:ident::$interface:ident) => {
        mod bindings {
            wasmtime::component::bindgen!({
                path: "../../wit",
                world: $world,
                imports: { default: trappable },
                with: {
                    "nodeward:policy/host": nodeward_sandbox::bindings::host,
                    "nodeward:policy/nodes": nodeward_sandbox::bindings::nodes,
                },
            });
        }

        const _: () = {
            use wasmtime::component::{HasSelf, Instance, Linker, ResourceAny};
            use wasmtime::Result;
            type Store = wasmtime::Store<$crate::State<$hook>>;

            impl $crate::Guest for $hook {
                const INTERFACE: &'static str = $imports;
                type Exports = bindings::$exports;

                fn link(linker: &mut Linker<$crate::State<Self>>) -> Result<()> {
                    Self::Exports::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
                }

                fn exports(store: &mut Store, instance: &Instance) -> Result<Self::Exports> {
                    Self::Exports::new(store, instance)
                }

                fn load(exports: &Self::Exports, store: &mut Store, settings: &str) -> $crate::Called<ResourceAny> {
                    let context = store.data_mut().handles.lend()?;
                    exports.$interface().policy().call_load(store, settings, context)
                }

                fn decide(exports: &Self::Exports, store: &mut Store, policy: ResourceAny) -> $crate::Called<()> {
                    let handles = &mut store.data_mut().handles;
                    let (request, answer) = (handles.lend()?, handles.lend()?);
                    exports.$interface().policy().call_decide(store, policy, request, answer)
                }
            }
        };
    };
}

/// Implements methods of a WIT resource, and its `drop`. Each is written as
/// `name(pattern, argument: Type) -> Type = expression;`.
///
/// `$find` charges for the call, and turns the handle into the value that the pattern binds. A
/// method that returns a `Vec` is also charged for each item.
#[macro_export]
macro_rules! methods {
    ($resource:ty, $find:expr;) => {
        fn drop(&mut self, this: Resource<$resource>) -> Result<()> {
            self.handles.release(this)
        }
    };
    ($resource:ty, $find:expr; $name:ident($it:pat $(, $arg:ident: $type:ty)*) -> Vec<$item:ty> = $body:expr; $($rest:tt)*) => {
        fn $name(&mut self, this: Resource<$resource> $(, $arg: $type)*) -> Result<Vec<$item>> {
            let $it = $find(self, &this)?;
            let items = $body;
            self.list(items)
        }
        $crate::methods!($resource, $find; $($rest)*);
    };
    ($resource:ty, $find:expr; $name:ident($it:pat $(, $arg:ident: $type:ty)*) -> $output:ty = $body:expr; $($rest:tt)*) => {
        fn $name(&mut self, this: Resource<$resource> $(, $arg: $type)*) -> Result<$output> {
            let $it = $find(self, &this)?;
            Ok($body)
        }
        $crate::methods!($resource, $find; $($rest)*);
    };
}

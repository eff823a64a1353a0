//! What the hooks have in common: the `Policy` trait, and how a policy is exported.

/// Makes a type the component's policy for a hook: `export!(cidr, MyPolicy)`. The hook is named as
/// its module is: `cidr`, `labels`, `drain_order` or `node_health`.
#[macro_export]
macro_rules! export {
    ($hook:ident, $policy:ty) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::$hook::Exported<$policy>;
    $crate::bindings::$hook::export!(Exported with_types_in $crate::bindings::$hook);
        };
        // A native build exports nothing, but must refuse what a wasm build would.
        #[cfg(not(target_family = "wasm"))]
        const _: () = {
            let _ = <$policy as $crate::$hook::Policy>::load;
            let _ = <$policy as $crate::$hook::Policy>::decide;
        };
    };
}

/// Defines `Policy` over the `Request` and `Answer` in scope. It takes the documentation of
/// `decide`, and the hook's world and exported interface in `bindings`.
macro_rules! define_policy {
    ($(#[$decide_doc:meta])* $world:ident::$interface:ident) => {
        /// A policy for this hook. The host may load it again before any call, so `decide` must
        /// not rely on earlier calls.
        pub trait Policy: Sized + 'static {
            /// The ConfigMap's `settings.yaml`; an empty map if there is none.
            type Settings: serde::de::DeserializeOwned;

            /// Checks the settings. An error refuses a new version. It is called again whenever the
            /// objects that the policy reads change, and then an error makes its decisions wait.
            fn load(settings: Self::Settings, context: &crate::Context) -> crate::Result<Self>;

            $(#[$decide_doc])*
            fn decide(&self, request: &Request, answer: &Answer) -> crate::Result<()>;
        }

        /// The adapter from a `Policy` to the interface that the component exports.
        #[cfg(target_family = "wasm")]
        #[doc(hidden)]
        pub struct Exported<P>(P);

        #[cfg(target_family = "wasm")]
        const _: () = {
            use crate::bindings::$world::exports::nodeward::policy::$interface as hook;

            impl<P: Policy> hook::Guest for Exported<P> {
                type Policy = Self;
            }

            impl<P: Policy> hook::GuestPolicy for Exported<P> {
                fn load(json: String, context: &crate::Context) -> Result<hook::Policy, String> {
                    crate::logging::log_panics();
                    let settings = crate::json::settings(&json).map_err(|error| error.to_string())?;
                    let policy = P::load(settings, context);
                    Ok(hook::Policy::new(Self(policy.map_err(|error| error.to_string())?)))
                }

                fn decide(&self, request: &Request, answer: &Answer) -> Result<(), String> {
                    self.0.decide(request, answer).map_err(|error| error.to_string())
                }
            }
        };
    };
}

pub(crate) use define_policy;

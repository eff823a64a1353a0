//! Loading, which is the same for every hook.

/// Defines `load`, `load_with` and `Loaded` for the `Policy` in scope. The hook adds `decide`.
macro_rules! define_runner {
    () => {
        /// A policy that has accepted its settings.
        #[derive(Debug)]
        pub struct Loaded<P> {
            policy: P,
            context: crate::Context,
        }

        /// Loads a policy that reads no objects. `settings` is `settings.yaml` as JSON.
        pub fn load<P: Policy>(settings: &str) -> Result<Loaded<P>, String> {
            load_with(settings, FakeContext::new())
        }

        /// Loads a policy with this context. An error is what the operator would see.
        pub fn load_with<P: Policy>(
            settings: &str,
            context: FakeContext,
        ) -> Result<Loaded<P>, String> {
            let context = crate::Context { given: context, warnings: Default::default() };
            let settings = crate::json::settings(settings).map_err(|error| error.to_string())?;
            let policy = P::load(settings, &context);
            Ok(Loaded { policy: policy.map_err(|error| error.to_string())?, context })
        }

        impl<P> Loaded<P> {
            /// Returns the messages that the policy gave to `context.warn`.
            pub fn warnings(&self) -> Vec<String> {
                self.context.warnings.borrow().clone()
            }
        }
    };
}

pub(super) use define_runner;

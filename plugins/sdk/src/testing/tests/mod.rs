//! Tests of the fakes themselves.

mod cidr;
mod context;
mod drain_order;
mod labels;

/// Defines `decide(request, script)`, which runs a closure as the policy for the hook in scope.
macro_rules! define_decide {
    ($request:ty) => {
        struct Scripted(fn(&Request, &Answer));

        thread_local! {
            static SCRIPT: std::cell::Cell<fn(&Request, &Answer)> = std::cell::Cell::new(|_, _| {});
        }

        impl Policy for Scripted {
            type Settings = crate::NoSettings;

            fn load(_: crate::NoSettings, _: &crate::Context) -> crate::Result<Self> {
                Ok(Self(SCRIPT.get()))
            }

            fn decide(&self, request: &Request, answer: &Answer) -> crate::Result<()> {
                self.0(request, answer);
                Ok(())
            }
        }

        fn decide(request: &$request, script: fn(&Request, &Answer)) -> Result<Decision, String> {
            SCRIPT.set(script);
            load_with::<Scripted>("{}", FakeContext::new().read("things", ["{}"]))?.decide(request)
        }
    };
}

use define_decide;

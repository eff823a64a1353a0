//! The `drain-order` hook: choose which nodes go out of service next.

use bindings::exports::nodeward::policy::drain_order_hook as hook;
pub use bindings::nodeward::policy::drain::{
    Answer, Attempt, Demand, DisruptionBudget, Member, Pod, Request,
};

use crate::{Context, Result};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "drain-order-policy",
        pub_export_macro: true,
        with: {
            "nodeward:policy/host@0.1.0": crate::cidr::bindings::nodeward::policy::host,
            "nodeward:policy/nodes@0.1.0": crate::cidr::bindings::nodeward::policy::nodes,
        },
    });
}

/// The host may load a policy afresh before any call, so `decide` must not rely on earlier ones.
pub trait Policy: Sized + 'static {
    /// The ConfigMap's `settings.yaml`; an empty map if there is none.
    type Settings: serde::de::DeserializeOwned;

    /// Checks the settings. On an error, the running policy stays.
    fn load(settings: Self::Settings, context: &Context) -> Result<Self>;

    /// Orders one pool's candidates. On an error or a panic, no new slot is granted.
    fn decide(&self, request: &Request, answer: &Answer) -> Result<()>;
}

#[doc(hidden)]
pub struct Exported<P>(P);

#[doc(hidden)]
pub fn assert_policy<P: Policy>() {}

impl<P: Policy> hook::Guest for Exported<P> {
    type Policy = Self;
}

impl<P: Policy> hook::GuestPolicy for Exported<P> {
    fn load(settings: String, context: &Context) -> std::result::Result<hook::Policy, String> {
        let policy = crate::load_with(&settings, |settings| P::load(settings, context))?;
        Ok(hook::Policy::new(Self(policy)))
    }

    fn decide(&self, request: &Request, answer: &Answer) -> std::result::Result<(), String> {
        self.0.decide(request, answer).map_err(|error| error.to_string())
    }
}

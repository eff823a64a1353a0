//! The `drain-order` hook: choose which nodes go out of service next.

pub use crate::imports::drain::{
    Answer, Attempt, Demand, DisruptionBudget, Hold, LocalTime, Member, Pod, Request, Toleration,
    Weekday,
};

crate::hook::define_policy! {
    /// Orders one pool's candidates. On an error or a panic, no new slot is granted.
    drain_order::drain_order_hook
}

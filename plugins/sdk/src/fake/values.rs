//! The contract's records and enums that both the fixtures and the fakes use.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Ipv4,
    Ipv6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: TaintEffect,
}

/// One of the objects that the policy reads: its place in `context.objects(read)`. To name one that
/// is not there fails the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRef {
    pub read: String,
    pub index: u32,
}

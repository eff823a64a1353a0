//! The WIT's records and enums that both the fixtures and the fakes use.

/// An IP address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Ipv4,
    Ipv6,
}

/// The effect of a taint on pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// One entry of a Node's `spec.taints`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: TaintEffect,
}

/// A reference to one of the objects that the policy reads, by its index in
/// `context.objects(read)`. A reference to an object that is not there fails the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRef {
    pub read: String,
    pub index: u32,
}

/// One of a Node's `status.conditions`. It lacks the message and the time of the last heartbeat,
/// which change when nothing else has.
#[derive(Clone, Debug)]
pub struct Condition {
    /// The condition's type, such as `Ready`.
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    /// When the status last changed.
    pub since: Option<f64>,
}

/// One of a pod's `spec.tolerations`. A field that is not written is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}

/// Another policy's answer that a node must wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub policy: String,
    pub reason: String,
}

//! Whether a node works again after its maintenance. Until it does, it keeps its slot.

use std::fmt;

use nodeward_model::UnixTime;
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::node::{Node, Taint, TaintEffect};
use nodeward_model::text::Text;

use super::taints::{UNFIT, VFS_CHANGING};
use super::{ABSENCE_SECONDS, ATTEMPT_LABEL, Pod, Slot, Verdict, Workloads};

/// Something that ran on a node and was Ready when the node got its slot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Daemon {
    /// A DaemonSet, by `namespace/name`. It must have a Ready pod there while it wants the node.
    Set(Text),
    /// A static pod, by `namespace/name`. It must be Ready if it is there.
    Pod(Text),
}

/// Why a node does not count as back in service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unhealthy {
    NotReady,
    NetworkUnavailable,
    /// Pods are still being listed.
    NotSynced,
    PodNotReady(Text),
    /// A DaemonSet that wants the node has no pod on it.
    PodMissing(Text),
    /// It may only be being replaced, so it is waited for briefly.
    DaemonSetMissing(Text),
    /// A `node-health` policy finds it unfit, or has failed. The text says which.
    Policy(Text),
    PolicyFailed(Text),
    /// This pod of a run has not ended, although nobody asks for the node any more.
    WorkRunning(Text),
}

/// Whether a taint keeps a DaemonSet's pod off a node for good. Taints that only mirror the node's
/// state, or our own work, pass by themselves.
fn is_kept_off(set: &DaemonSet, Taint { key, value, effect }: &Taint) -> bool {
    *effect != TaintEffect::PreferNoSchedule
        && !key.starts_with("node.kubernetes.io/")
        && ![VFS_CHANGING.0, UNFIT.0].contains(&&**key)
        && !set.tolerations.iter().any(|it| it.tolerates(key, value, *effect))
}

impl Pod {
    /// The `namespace/name` of its DaemonSet.
    fn daemon_set(&self) -> Option<Text> {
        let (kind, name) = self.shape.owner.as_ref()?;
        (self.shape.stays && &**kind == "DaemonSet")
            .then(|| format!("{}/{name}", self.shape.namespace).into())
    }

    fn is_up(&self) -> bool {
        self.is_ready && !self.is_deleting()
    }
}

impl Workloads {
    pub(super) fn ready_daemons(&self, node: &str) -> Vec<Daemon> {
        let mut daemons = Vec::new();
        for pod in self.on(node).iter().filter(|pod| pod.shape.stays && pod.is_ready) {
            daemons.push(match pod.daemon_set() {
                Some(name) if self.daemon_sets.contains_key(&name) => Daemon::Set(name),
                _ => Daemon::Pod(pod.to_string().into()),
            });
        }
        daemons.dedup();
        daemons
    }

    fn check(&self, daemon: &Daemon, node: &Node) -> Result<(), Unhealthy> {
        let pods = self.on(&node.name).iter().filter(|pod| pod.shape.stays);
        let (pods, must_run): (Vec<_>, _) = match daemon {
            Daemon::Pod(name) => (pods.filter(|pod| pod.to_string() == **name).collect(), None),
            Daemon::Set(name) => match self.daemon_sets.get(name) {
                None => return Err(Unhealthy::DaemonSetMissing(name.clone())),
                Some(set) if !set.selects(node) => return Ok(()),
                Some(set) => {
                    let is_kept_off = node.taints.iter().any(|taint| is_kept_off(set, taint));
                    let own = pods.filter(|pod| pod.daemon_set().as_ref() == Some(name));
                    (own.collect(), (!is_kept_off).then_some(name))
                }
            },
        };
        match (pods.first(), must_run) {
            _ if pods.iter().any(|pod| pod.is_up()) => Ok(()),
            (Some(pod), _) => Err(Unhealthy::PodNotReady(pod.to_string().into())),
            (None, Some(name)) => Err(Unhealthy::PodMissing(name.clone())),
            (None, None) => Ok(()),
        }
    }
}

impl Slot {
    /// Looks for a run's pod that has no demand, as after an old RunLedger has been restored.
    pub(super) fn stray_work(&self, workloads: Option<&Workloads>) -> Option<Unhealthy> {
        let Some(workloads) = workloads else {
            return self.origin.has_run.then_some(Unhealthy::NotSynced);
        };
        let mut pods = workloads.on(&self.node).iter().filter(|pod| !pod.is_finished());
        let pod = pods.find(|pod| pod.shape.labels.get(ATTEMPT_LABEL).is_some())?;
        Some(Unhealthy::WorkRunning(pod.to_string().into()))
    }

    /// Says why the node is not fit, if it is not. Forgets a DaemonSet that has been gone for a while.
    pub(super) fn assess(
        &mut self,
        node: &Node,
        workloads: Option<&Workloads>,
        verdict: Option<&Verdict>,
        now: UnixTime,
    ) -> Option<Unhealthy> {
        let mut found = Vec::from_iter(verdict.map(|verdict| match verdict {
            Verdict::Pending => Unhealthy::NotSynced,
            Verdict::Unknown(why) => Unhealthy::PolicyFailed(why.clone()),
            Verdict::Unfit(why) => Unhealthy::Policy(why.clone()),
        }));
        match workloads {
            None if self.daemons.is_empty() => {}
            None => found.push(Unhealthy::NotSynced),
            Some(workloads) => {
                let is_missing = |daemon: &Daemon| matches!(daemon, Daemon::Set(name) if !workloads.daemon_sets.contains_key(name));
                if self.daemon_missing_since.is_some_and(|since| now >= since + ABSENCE_SECONDS) {
                    self.daemons.retain(|daemon| !is_missing(daemon));
                }
                self.daemon_missing_since = (self.daemons.iter().any(is_missing))
                    .then(|| self.daemon_missing_since.unwrap_or(now));
                found.extend(self.daemons.iter().filter_map(|it| workloads.check(it, node).err()));
            }
        }
        if !node.is_ready {
            Some(Unhealthy::NotReady)
        } else if node.is_network_unavailable {
            Some(Unhealthy::NetworkUnavailable)
        } else {
            found.into_iter().next()
        }
    }
}

impl Daemon {
    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once('/')? {
            ("daemonset", name) => Some(Self::Set(name.into())),
            ("pod", name) => Some(Self::Pod(name.into())),
            _ => None,
        }
    }
}

impl fmt::Display for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(name) => write!(f, "daemonset/{name}"),
            Self::Pod(name) => write!(f, "pod/{name}"),
        }
    }
}

impl Unhealthy {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotReady => "NodeNotReady",
            Self::NetworkUnavailable => "NetworkUnavailable",
            Self::NotSynced => "NotSynced",
            Self::Policy(_) => "NodeUnfit",
            Self::PolicyFailed(_) => "HealthUnknown",
            Self::WorkRunning(_) => "WorkRunning",
            Self::PodNotReady(_) | Self::PodMissing(_) | Self::DaemonSetMissing(_) => {
                "DaemonNotReady"
            }
        }
    }
}

/// The text says what the node waits for, and follows the word "until".
impl fmt::Display for Unhealthy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotReady => f.write_str("it is Ready"),
            Self::NetworkUnavailable => f.write_str("its condition NetworkUnavailable clears"),
            Self::NotSynced => f.write_str("its pods have been listed"),
            Self::Policy(why) => write!(f, "it is fit ({why})"),
            Self::PolicyFailed(why) => write!(f, "its health is known ({why})"),
            Self::WorkRunning(pod) => write!(f, "pod {pod} of a run has ended"),
            Self::PodNotReady(pod) => write!(f, "pod {pod} is Ready again"),
            Self::PodMissing(name) => write!(f, "DaemonSet {name} has a Ready pod on it again"),
            Self::DaemonSetMissing(name) => {
                write!(f, "DaemonSet {name} is back, or has been gone for {ABSENCE_SECONDS}s")
            }
        }
    }
}

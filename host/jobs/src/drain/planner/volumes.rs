//! Volumes that are still attached to a node after their pods have left. If the node went down
//! then, those pods could not start elsewhere for minutes.

use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::Workloads;

/// A VolumeAttachment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    pub node: Text,
    /// The PersistentVolume's name. An inline volume has none.
    pub volume: Option<Text>,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// `namespace/name`.
    pub name: Text,
    /// The PersistentVolume that it is bound to.
    pub volume: Option<Text>,
}

impl Workloads {
    /// A volume that has yet to be detached from an emptied node. Those of the pods that stay never
    /// are, and nor are those of a node whose kubelet cannot unmount them.
    pub(super) fn attached_volume(&self, node: &Node) -> Option<Text> {
        if !node.is_ready {
            return None;
        }
        let staying = self.on(&node.name).iter().filter(|pod| !pod.is_finished());
        let claims: Vec<_> = staying.flat_map(|pod| &pod.claims).collect();
        let is_in_use = |volume: &Text| {
            let mut bound = self.claims.iter().filter(|it| it.volume.as_ref() == Some(volume));
            bound.any(|claim| claims.contains(&&claim.name))
        };
        let attachments = self.attachments.iter().filter(|it| it.node == node.name);
        let mut volumes = attachments.filter_map(|it| it.volume.as_ref());
        // The Node also lists the volumes of drivers other than CSI, but by names that no claim has.
        let listed = node.attached_volumes.first().filter(|_| claims.is_empty());
        volumes.find(|volume| !is_in_use(volume)).or(listed).cloned()
    }
}

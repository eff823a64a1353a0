# What the sriov job may do. `cargo xtask generate` copies this into the chart.
hooks: []
observe:
  - {group: nodeward.io, resources: maintenancepauses, verbs: list watch}
  - {group: nodeward.io, resources: maintenancepools nodestates, verbs: list watch}
  - {group: "", resources: pods, verbs: list}
  - {group: apps, resources: controllerrevisions, verbs: list watch, namespace: own}
  - {group: sriovnetwork.openshift.io, resources: sriovnetworknodepolicies, verbs: list watch, namespace: namespace}
  - {group: sriovnetwork.openshift.io, resources: sriovnetworks, verbs: list watch}
  - {group: k8s.cni.cncf.io, resources: network-attachment-definitions, verbs: list watch}
enforce:
  # It creates again the pauses that were deleted along with their CRD.
  - {group: nodeward.io, resources: maintenancepauses, verbs: create}
  - {group: "", resources: nodes, verbs: patch}
  - {group: nodeward.io, resources: nodestates, verbs: patch}
  - {group: nodeward.io, resources: rolloutledgers, verbs: get list watch create update}
  - {group: apps, resources: controllerrevisions, verbs: create delete, namespace: own}
  - {group: k8s.cni.cncf.io, resources: network-attachment-definitions, verbs: create patch delete}
  # It removes the operator's finalizer from a network that is deleted.
  - {group: sriovnetwork.openshift.io, resources: sriovnetworks, verbs: patch}
  - {group: "", resources: namespaces, verbs: get}

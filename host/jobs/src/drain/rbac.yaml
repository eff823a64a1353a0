# What the drain job may do. `cargo xtask generate` copies this into the chart.
hooks: [drain-order, node-health]
observe:
  - {group: nodeward.io, resources: maintenancepools nodestates, verbs: list watch}
  - {group: nodeward.io, resources: maintenancepauses, verbs: list watch}
  - {group: nodeward.io, resources: drainrequests, verbs: list watch}
  - {group: nodeward.io, resources: maintenancepools/status drainrequests/status, verbs: patch}
  - {group: nodeward.io, resources: runledgers, verbs: list watch}
  - {group: apps, resources: daemonsets, verbs: list watch}
  - {group: "", resources: pods persistentvolumeclaims, verbs: list watch}
  - {group: storage.k8s.io, resources: volumeattachments, verbs: list watch}
  - {group: policy, resources: poddisruptionbudgets, verbs: list watch}
  - {serve: nvidia, group: maintenance.nvidia.com, resources: nodemaintenances, verbs: list watch}
  - {serve: nvidia, group: coordination.k8s.io, resources: leases, verbs: list watch, name: a9620a8f.nvidia.com}
  - {serve: medik8s, group: nodemaintenance.medik8s.io, resources: nodemaintenances, verbs: list watch}
  - {serve: medik8s, group: coordination.k8s.io, resources: leases, verbs: list watch, name: 135b1886.medik8s.io}
  - {serve: sriov-operator, group: sriovnetwork.openshift.io, resources: sriovnetworknodestates, verbs: list watch}
enforce:
  # It creates again the pauses that were deleted along with their CRD.
  - {group: nodeward.io, resources: maintenancepauses, verbs: create}
  - {group: "", resources: nodes, verbs: patch}
  - {group: "", resources: nodes, verbs: get}
  - {group: "", resources: nodes/status, verbs: patch}
  - {group: nodeward.io, resources: nodehistories, verbs: get list create update delete}
  - {group: nodeward.io, resources: nodestates, verbs: patch}
  - {group: "", resources: pods/eviction, verbs: create}
  - {group: nodeward.io, resources: drainledgers, verbs: get list watch create update}
  - {serve: nvidia, group: maintenance.nvidia.com, resources: nodemaintenances nodemaintenances/status, verbs: patch}
  # Admission may allow a change to ownerReferences only to whoever may delete the object.
  - {serve: nvidia, group: maintenance.nvidia.com, resources: nodemaintenances, verbs: delete}
  - {serve: medik8s, group: nodemaintenance.medik8s.io, resources: nodemaintenances nodemaintenances/status, verbs: patch}
  - {serve: sriov-operator, group: sriovnetwork.openshift.io, resources: sriovnetworknodestates, verbs: patch}

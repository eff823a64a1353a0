# What the drain job may do. `cargo xtask generate` copies this into the chart.
hasPolicies: true
observe:
  - {group: nodeward.io, resources: maintenancepools nodestates, verbs: list watch}
  - {group: nodeward.io, resources: drainrequests, verbs: list watch}
  - {group: nodeward.io, resources: maintenancepools/status drainrequests/status, verbs: patch}
  - {group: nodeward.io, resources: runledgers, verbs: list watch}
  - {group: apps, resources: daemonsets, verbs: list watch}
  - {group: "", resources: pods persistentvolumeclaims, verbs: list watch}
  - {group: storage.k8s.io, resources: volumeattachments, verbs: list watch}
  - {group: policy, resources: poddisruptionbudgets, verbs: list watch}
enforce:
  - {group: "", resources: nodes, verbs: patch}
  - {group: "", resources: nodes, verbs: get}
  - {group: "", resources: nodes/status, verbs: patch}
  - {group: nodeward.io, resources: nodehistories, verbs: get list create update delete}
  - {group: nodeward.io, resources: nodestates, verbs: patch}
  - {group: "", resources: pods/eviction, verbs: create}
  - {group: nodeward.io, resources: drainledgers, verbs: get list watch create update}

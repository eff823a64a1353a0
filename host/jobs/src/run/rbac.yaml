# What the run job may do. `cargo xtask generate` copies this into the chart.
hooks: []
observe:
  - {group: nodeward.io, resources: maintenanceruns, verbs: list watch}
  - {group: nodeward.io, resources: maintenanceruns/status, verbs: patch}
enforce:
  - {group: "", resources: nodes, verbs: get}
  - {group: nodeward.io, resources: maintenancepools nodestates, verbs: list watch}
  - {group: nodeward.io, resources: drainledgers, verbs: get list watch}
  - {group: nodeward.io, resources: runledgers, verbs: get list watch create update}
  - {group: "", resources: pods, verbs: list watch create delete, namespace: namespace}
  - {group: "", resources: pods/binding, verbs: create, namespace: namespace}

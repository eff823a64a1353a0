# What the labels job may do. `cargo xtask generate` copies this into the chart.
hooks: [labels]
observe:
  - {group: nfd.k8s-sigs.io, resources: nodefeatures nodefeaturerules nodefeaturegroups, verbs: list watch}
  - {group: "", resources: namespaces, verbs: list watch}
  - {group: apps, resources: daemonsets, verbs: list watch}
  - {group: "", resources: pods persistentvolumes replicationcontrollers, verbs: list}
  - {group: apps, resources: deployments statefulsets replicasets, verbs: list}
  - {group: batch, resources: jobs cronjobs, verbs: list}
  - {group: node.k8s.io, resources: runtimeclasses, verbs: list}
  - {group: nodeward.io, resources: maintenancepools, verbs: list}
  - {group: networking.x-k8s.io, resources: clustercidrs, verbs: list}
  - {group: sriovnetwork.openshift.io, resources: sriovnetworknodepolicies, verbs: list}
enforce:
  - {group: "", resources: nodes, verbs: patch}
  - {group: "", resources: nodes/status, verbs: patch}
  - {group: nfd.k8s-sigs.io, resources: nodefeaturegroups/status, verbs: patch, namespace: nfdNamespace}

# This file is made by `cargo xtask generate`.
cidr:
  hooks: [cidr]
  observe:
    - {group: networking.k8s.io, resources: servicecidrs, verbs: list watch}
    - {group: networking.x-k8s.io, resources: clustercidrs, verbs: list watch}
  enforce:
    - {group: "", resources: nodes, verbs: patch}
    - {group: networking.x-k8s.io, resources: clustercidrs, verbs: patch}
    - {group: nodeward.io, resources: addressledgers, verbs: get list watch create update}
drain:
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
labels:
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
run:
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
sriov:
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

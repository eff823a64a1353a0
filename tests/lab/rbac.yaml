# What the controller and the agent need, and no more. Tests run them under these roles.
apiVersion: v1
kind: Namespace
metadata: {name: nodeward-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodeward}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - apiGroups: [nfd.k8s-sigs.io]
    resources: [nodefeatures, nodefeaturerules, nodefeaturegroups]
    verbs: [list, watch]
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturegroups/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list, watch]}
  - {apiGroups: [networking.x-k8s.io], resources: [clustercidrs], verbs: [list, watch, patch]}
  - {apiGroups: [nodeward.io], resources: [addressledgers, drainledgers, rolloutledgers], verbs: [get, create, update]}
  - {apiGroups: [nodeward.io], resources: [nodestates], verbs: [list, watch, patch]}
  - {apiGroups: [nodeward.io], resources: [maintenancepools, drainrequests], verbs: [list, watch]}
  - {apiGroups: [nodeward.io], resources: [maintenancepools/status, drainrequests/status], verbs: [patch]}
  - {apiGroups: [nodeward.io], resources: [hoststatuses], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [nodeward.io], resources: [hoststatuses/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nodeward, namespace: nodeward-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, watch, create, delete]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodepolicies], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nodeward, namespace: nodeward-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodeward}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodeward}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodeward}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodeward}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodeward}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodeward-agent}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [nodeward.io], resources: [nodestates], verbs: [list, watch, create]}
  - {apiGroups: [nodeward.io], resources: [nodestates/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nodeward-agent, namespace: nodeward-system}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nodeward-agent, namespace: nodeward-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodeward-agent}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodeward-agent}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodeward-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodeward-agent}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodeward-agent}]

# This file is made by `cargo xtask generate`.
# The chart with its default values, less its MaintenancePool, which cannot be applied beside its CRD.
# The ClusterRoleBinding is first, so that `kubectl delete -f` takes the controller's rights before its input.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nodeward"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodeward}
subjects:
  - {kind: ServiceAccount, name: nodeward, namespace: "nodeward-system"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: nodeward-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "nodeward"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "nodeward"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nodeward-viewer"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: ["nodeward.io"]
    resources: ['*']
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: ["nfd.openshift.io"]
    resources: [nodefeaturerules]
    verbs: [list]
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovibnetworks, ovsnetworks, sriovnetworkpoolconfigs, sriovoperatorconfigs]
    verbs: [list]
  - apiGroups: ["apiextensions.k8s.io"]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: ["networking.k8s.io"]
    resources: [servicecidrs]
    verbs: [get, list]
  - apiGroups: ["networking.x-k8s.io"]
    resources: [clustercidrs]
    verbs: [get, list]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list]
  - apiGroups: ["storage.k8s.io"]
    resources: [volumeattachments]
    verbs: [get, list]
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: ["maintenance.nvidia.com"]
    resources: [nodemaintenances]
    verbs: [get, list]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list]
    resourceNames: ["a9620a8f.nvidia.com"]
  - apiGroups: ["nodemaintenance.medik8s.io"]
    resources: [nodemaintenances]
    verbs: [get, list]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list]
    resourceNames: ["135b1886.medik8s.io"]
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovnetworknodestates]
    verbs: [get, list]
  - apiGroups: ["nfd.k8s-sigs.io"]
    resources: [nodefeatures, nodefeaturerules, nodefeaturegroups]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, persistentvolumes, replicationcontrollers]
    verbs: [get, list]
  - apiGroups: ["apps"]
    resources: [deployments, statefulsets, replicasets]
    verbs: [get, list]
  - apiGroups: ["batch"]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: ["node.k8s.io"]
    resources: [runtimeclasses]
    verbs: [get, list]
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovnetworknodepolicies]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovnetworks]
    verbs: [get, list]
  - apiGroups: ["k8s.cni.cncf.io"]
    resources: [network-attachment-definitions]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nodeward-requestor"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: ["nodeward.io"]
    resources: [drainrequests]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ["nodeward.io"]
    resources: [drainledgers, hoststatuses, maintenancepools, maintenancepauses]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nodeward"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: ["nodeward.io"]
    resources: [hoststatuses]
    verbs: [get, list, watch, create]
  - apiGroups: ["nodeward.io"]
    resources: [hoststatuses/status]
    verbs: [update]
  - apiGroups: ["apiextensions.k8s.io"]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: ["nodeward.io"]
    resources: [brakeledgers]
    verbs: [get, list, watch]
  - apiGroups: ["nodeward.io"]
    resources: [brakeledgers]
    verbs: [create, update]
  - apiGroups: ["nodeward.io"]
    resources: [hoststatuses]
    verbs: [patch]
  - apiGroups: ["networking.k8s.io"]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: ["networking.x-k8s.io"]
    resources: [clustercidrs]
    verbs: [list, watch]
  - apiGroups: ["nodeward.io"]
    resources: [maintenancepools, nodestates]
    verbs: [list, watch]
  - apiGroups: ["nodeward.io"]
    resources: [maintenancepauses]
    verbs: [list, watch]
  - apiGroups: ["nodeward.io"]
    resources: [drainrequests]
    verbs: [list, watch]
  - apiGroups: ["nodeward.io"]
    resources: [maintenancepools/status, drainrequests/status]
    verbs: [patch]
  - apiGroups: ["nodeward.io"]
    resources: [runledgers]
    verbs: [list, watch]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: ["storage.k8s.io"]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: ["nfd.k8s-sigs.io"]
    resources: [nodefeatures, nodefeaturerules, nodefeaturegroups]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, persistentvolumes, replicationcontrollers]
    verbs: [list]
  - apiGroups: ["apps"]
    resources: [deployments, statefulsets, replicasets]
    verbs: [list]
  - apiGroups: ["batch"]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: ["node.k8s.io"]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: ["nodeward.io"]
    resources: [maintenancepools]
    verbs: [list]
  - apiGroups: ["networking.x-k8s.io"]
    resources: [clustercidrs]
    verbs: [list]
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovnetworknodepolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovnetworks]
    verbs: [list, watch]
  - apiGroups: ["k8s.cni.cncf.io"]
    resources: [network-attachment-definitions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nodeward-viewer"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  - apiGroups: ["apps"]
    resources: [controllerrevisions]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nodeward-requestor"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nodeward"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, update, delete]
  - apiGroups: ["apps"]
    resources: [controllerrevisions]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "nodeward-sriov"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: ["sriovnetwork.openshift.io"]
    resources: [sriovnetworknodepolicies]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "nodeward"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodeward}
subjects:
  - {kind: ServiceAccount, name: nodeward, namespace: "nodeward-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "nodeward-sriov"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodeward-sriov}
subjects:
  - {kind: ServiceAccount, name: nodeward, namespace: "nodeward-system"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "nodeward"
  namespace: "nodeward-system"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  # A new pod could not have the port while the old one is on its node.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodeward
    spec:
      serviceAccountName: nodeward
      hostNetwork: true
      # The cluster's DNS needs the CIDRs that nodeward hands out.
      dnsPolicy: Default
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: nodeward}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: nodeward}
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node.cilium.io/agent-not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: nodeward.io/unconfigured, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          args:
            - controller
            - "--disable=run"
            - "--listen=[$(HOST_IP)]:9440"
            - "--log-format=text"
            - "--namespace=nodeward-system"
          image: "localhost/nodeward:0.2.0"
          imagePullPolicy: IfNotPresent
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP }}}
          ports:
            - {name: metrics, containerPort: 9440}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {"requests":{"cpu":"100m","memory":"256Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: "nodeward"
  labels:
    app.kubernetes.io/name: nodeward
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: "0.2.0"
spec:
  # Otherwise the Lease is renewed in one queue with every workload's requests.
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 210
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: nodeward, namespace: "nodeward-system"}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: ["nodeward-system"]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressledgers.nodeward.io
spec:
  group: nodeward.io
  names:
    kind: AddressLedger
    plural: addressledgers
    singular: addressledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.epoch
      name: Epoch
      type: integer
    - jsonPath: .spec.holder
      name: Holder
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "The lock on pod CIDRs. Internal to nodeward: do not edit or delete it."
        properties:
          spec:
            description: "Pod CIDRs that no Node shows: those being written, and those of nodes that were just deleted."
            properties:
              claims:
                description: |-
                  CIDRs that are promised to nodes, and may be written to them at any moment. Each claim has
                  a node, its uid, and its cidrs.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              cooling:
                description: CIDRs of deleted nodes, which other nodes get only when nothing else is free.
                items:
                  properties:
                    cidrs:
                      items:
                        type: string
                      type: array
                    node:
                      type: string
                    until:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                  required:
                  - cidrs
                  - node
                  - until
                  type: object
                type: array
              epoch:
                description: Raised each time that a controller takes the ledger.
                format: int64
                type: integer
              holder:
                description: The controller that took it last.
                type: string
              inUse:
                description: >-
                  The addresses that nodes hold, merged. What is left while no controller leads
                  cools too.
                items:
                  type: string
                type: array
              ranges:
                description: >-
                  The ClusterCIDRs as they were last seen, so that nodes wait for one that goes
                  missing.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              services:
                description: >-
                  The service ranges as they were last seen, so that one that goes missing stays
                  reserved.
                items:
                  description: A service range that the address ledger remembers.
                  properties:
                    cidr:
                      type: string
                    missingSince:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      nullable: true
                      type: string
                    source:
                      description: The flag or the ServiceCIDR that gave it.
                      type: string
                  required:
                  - cidr
                  - source
                  type: object
                type: array
            required:
            - epoch
            - holder
            type: object
        required:
        - spec
        title: AddressLedger
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: brakeledgers.nodeward.io
spec:
  group: nodeward.io
  names:
    kind: BrakeLedger
    plural: brakeledgers
    singular: brakeledger
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "The state of one job's brake, named after the job. Internal to nodeward: do not edit or delete it."
        properties:
          spec:
            properties:
              brake:
                default: {}
                description: |-
                  What is held and what depends on it, the changes of the last ten minutes, the approvals
                  that are being carried out, and the objects that the job has decided from.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
        required:
        - spec
        title: BrakeLedger
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: drainledgers.nodeward.io
spec:
  group: nodeward.io
  names:
    kind: DrainLedger
    plural: drainledgers
    singular: drainledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.epoch
      name: Epoch
      type: integer
    - jsonPath: .spec.holder
      name: Holder
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "The lock on drains. Internal to nodeward: do not edit or delete it."
        properties:
          spec:
            description: The nodes that hold slots, and those that have given up their turn.
            properties:
              backoffs:
                items:
                  properties:
                    attempts:
                      items:
                        properties:
                          ended:
                            description: >-
                              Time is a wrapper around time.Time which supports correct marshaling to YAML
                              and JSON.  Wrappers are provided for many of the factory methods that the time
                              package offers.
                            format: date-time
                            type: string
                          reason:
                            type: string
                          started:
                            description: >-
                              Time is a wrapper around time.Time which supports correct marshaling to YAML
                              and JSON.  Wrappers are provided for many of the factory methods that the time
                              package offers.
                            format: date-time
                            type: string
                        required:
                        - ended
                        - reason
                        - started
                        type: object
                      type: array
                    node:
                      type: string
                    retry:
                      nullable: true
                      type: string
                    tokens:
                      description: >-
                        The demands whose drains failed, the latest last. The node's other demands go
                        before them.
                      items:
                        type: string
                      type: array
                    uid:
                      type: string
                    until:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                  required:
                  - attempts
                  - node
                  - uid
                  - until
                  type: object
                type: array
              confirmations:
                default: 0
                description: >-
                  Raised between reading a Node and writing to it, to prove that the ledger is
                  still ours.
                format: int64
                type: integer
              ended:
                description: >-
                  The trips out of service that have ended, until they are in their nodes'
                  histories.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              epoch:
                description: Raised each time that a controller takes the ledger.
                format: int64
                type: integer
              holder:
                description: The controller that took it last.
                type: string
              members:
                description: >-
                  The pool of each node that is asked for, holds a slot, or is down while others
                  are asked for.
                items:
                  description: The nodes that are drained under one pool's rules.
                  properties:
                    nodes:
                      description: >-
                        Each is a name, followed by a space and the node's retry annotation if it has
                        one.
                      items:
                        type: string
                      type: array
                    pool:
                      type: string
                  required:
                  - nodes
                  - pool
                  type: object
                type: array
              overridden:
                description: >-
                  The runs and repairs that a person has taken a node from, with nodeward release
                  --force.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              repairs:
                description: >-
                  The nodes that are unfit or lately were, with the repair steps that each has
                  had.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              selectors:
                description: The pools' node selectors, and those that have just been deleted or edited away.
                items:
                  description: A pool's node selector, as it is or recently was.
                  properties:
                    goneSince:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      nullable: true
                      type: string
                    pool:
                      type: string
                    selector:
                      type: string
                  required:
                  - pool
                  - selector
                  type: object
                type: array
              slots:
                items:
                  description: >-
                    One node's permission to be out of service. A DrainRequest or the node's agent
                    can ask for it.
                  properties:
                    abandoned:
                      description: A person has given up on the node, with nodeward release --force.
                      type: boolean
                    acknowledged:
                      description: Whether the node's agent has seen that the node is drained.
                      type: boolean
                    answered:
                      description: >-
                        The DrainRequests and the agent's requests for which the node is reported as
                        drained.
                      items:
                        properties:
                          scope:
                            description: "What the node was emptied for: sriov-pods, all-pods, reboot, some-pods or no-pods."
                            type: string
                          token:
                            description: For a DrainRequest, its UID.
                            type: string
                        required:
                        - scope
                        - token
                        type: object
                      type: array
                    awaitedState:
                      description: What the node waits for, if it has been drained and is not fit.
                      nullable: true
                      type: string
                    charged:
                      description: >-
                        Whether the controller has reserved room in maxUnavailable for its cordon. It
                        does that before it writes the cordon.
                      type: boolean
                    daemonMissingSince:
                      description: Since when one of those DaemonSets has not existed.
                      format: date-time
                      nullable: true
                      type: string
                    daemons:
                      description: >-
                        The DaemonSets and static pods that must be Ready again before the node counts
                        as back.
                      items:
                        type: string
                      type: array
                    evictedOnce:
                      description: >-
                        The UIDs of the pods that ignore the cordon and were on the node when evictions
                        began. Their replacements are not evicted.
                      items:
                        type: string
                      nullable: true
                      type: array
                    fitFor:
                      description: >-
                        The ID of the run or repair that waits for the node to be healthy. It is set
                        only while the node is healthy.
                      nullable: true
                      type: string
                    granted:
                      description: When the slot was granted.
                      format: date-time
                      type: string
                    hasDrained:
                      description: >-
                        Whether maintenance may have begun on the node. If so, the node keeps its slot
                        until it works again.
                      type: boolean
                    hasNeed:
                      description: Whether the node's agent was among those last asking for the drain.
                      type: boolean
                    hasRun:
                      description: Whether a MaintenanceRun was among those last asking for the drain.
                      type: boolean
                    id:
                      description: >-
                        The ID that the controller writes on the Node when it cordons or releases it.
                        It is never reused.
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: >-
                        The node's topology and control-plane labels, for when its Node has been
                        deleted.
                      type: object
                    node:
                      type: string
                    phase:
                      description: How far the drain has got, such as Granted, Cordoned, Evicting or Releasing.
                      type: string
                    podWaits:
                      description: "For each request that lets pods finish before evictions begin: when that wait began, and whether it is over."
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    pool:
                      type: string
                    requestedAt:
                      description: >-
                        A time at which a DrainRequest for the node existed. It is unset if only the
                        agent was last asking for the drain.
                      format: date-time
                      nullable: true
                      type: string
                    settleSeconds:
                      description: The pool's drain.settle, for when the pool has been deleted.
                      format: int64
                      nullable: true
                      type: integer
                    since:
                      description: When the current phase began.
                      format: date-time
                      type: string
                    suspended:
                      description: >-
                        Whether the drain is suspended because its pool is paused, stopped or deleted,
                        or no longer selects the node.
                      type: boolean
                    timeoutSeconds:
                      description: The pool's drain.timeout, for when the pool has been deleted.
                      format: int64
                      nullable: true
                      type: integer
                    tool:
                      description: The tool of --serve that was last asking for the drain, if one was.
                      nullable: true
                      type: string
                    trip:
                      description: What the node's history will say of this slot.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    turn:
                      description: >-
                        The IDs of the requests that were told that the node is drained before someone
                        lifted its cordon. They keep their turn while it is drained again.
                      items:
                        type: string
                      type: array
                    uid:
                      description: The Node's UID.
                      type: string
                    unfit:
                      description: Whether the node has been drained, and did not work at the last check.
                      type: boolean
                    unheardSince:
                      description: When the controller began to wait for the agent to see that the node is drained.
                      format: date-time
                      nullable: true
                      type: string
                    verdict:
                      description: >-
                        Why a node-health policy last found the node unfit, for when its pool has been
                        deleted.
                      nullable: true
                      type: string
                  required:
                  - charged
                  - granted
                  - hasDrained
                  - id
                  - node
                  - phase
                  - pool
                  - since
                  - uid
                  type: object
                type: array
              stalls:
                additionalProperties:
                  description: >-
                    Time is a wrapper around time.Time which supports correct marshaling to YAML
                    and JSON.  Wrappers are provided for many of the factory methods that the time
                    package offers.
                  format: date-time
                  type: string
                description: >-
                  By name, since when a node has waited for something that may never end by
                  itself.
                type: object
            required:
            - epoch
            - holder
            type: object
        required:
        - spec
        title: DrainLedger
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodehistories.nodeward.io
spec:
  group: nodeward.io
  names:
    kind: NodeHistory
    plural: nodehistories
    singular: nodehistory
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The last 20 times that one node was out of service. The controller writes it,
          and `nodeward history` prints it.
        properties:
          spec:
            properties:
              trips:
                default: []
                description: Oldest first.
                items:
                  description: One trip out of service, from the grant of a slot until that is free again.
                  properties:
                    askedBy:
                      description: The last five who asked for the node.
                      items:
                        properties:
                          failure:
                            description: What went wrong with the work of a run or a repair.
                            type: string
                          reason:
                            type: string
                          requestor:
                            description: A DrainRequest's requestor or its name, run/NAME, repair, or agent.
                            type: string
                        required:
                        - reason
                        - requestor
                        type: object
                      type: array
                    began:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    drained:
                      description: Absent if the node was never emptied.
                      format: date-time
                      nullable: true
                      type: string
                    ended:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      nullable: true
                      type: string
                    evicted:
                      description: The first ten, each as namespace/name.
                      items:
                        type: string
                      type: array
                    evictedCount:
                      format: int64
                      type: integer
                    id:
                      type: string
                    message:
                      type: string
                    outcome:
                      description: >-
                        Returned, Cancelled, Yielded, Abandoned or NodeDeleted. A trip that has not
                        ended has its slot's phase.
                      type: string
                    pool:
                      type: string
                  required:
                  - askedBy
                  - began
                  - evicted
                  - evictedCount
                  - id
                  - outcome
                  - pool
                  type: object
                type: array
            type: object
        required:
        - spec
        title: NodeHistory
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutledgers.nodeward.io
spec:
  group: nodeward.io
  names:
    kind: RolloutLedger
    plural: rolloutledgers
    singular: rolloutledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.epoch
      name: Epoch
      type: integer
    - jsonPath: .spec.holder
      name: Holder
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "The lock on rollouts. Internal to nodeward: do not edit or delete it."
        properties:
          spec:
            description: >-
              Which SR-IOV configurations are proven, and which node is trying each of the
              others.
            properties:
              epoch:
                description: Raised each time that a controller takes the ledger.
                format: int64
                type: integer
              holder:
                description: The controller that took it last.
                type: string
              rollouts:
                default: {}
                description: >-
                  The target, each pool's current revision, the proven sets of policies, and the
                  trials.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - epoch
            - holder
            type: object
        required:
        - spec
        title: RolloutLedger
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runledgers.nodeward.io
spec:
  group: nodeward.io
  names:
    kind: RunLedger
    plural: runledgers
    singular: runledger
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.epoch
      name: Epoch
      type: integer
    - jsonPath: .spec.holder
      name: Holder
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "The lock on runs. Internal to nodeward: do not edit or delete it."
        properties:
          spec:
            description: >-
              How far each MaintenanceRun has got, and the nodes that the runs ask the drain
              job for.
            properties:
              epoch:
                description: Raised each time that a controller takes the ledger.
                format: int64
                type: integer
              holder:
                description: The controller that took it last.
                type: string
              progress:
                description: The nodes that each run has finished, and the work that is under way.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              requests:
                description: What the runs ask of the drain job. It is absent until the run job has planned.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - epoch
            - holder
            type: object
        required:
        - spec
        title: RunLedger
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: drainrequests.nodeward.io
spec:
  group: nodeward.io
  names:
    categories:
    - nodeward
    kind: DrainRequest
    plural: drainrequests
    singular: drainrequest
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.requestor
      name: Requestor
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Drained")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Drained")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for a node to be drained. Delete it to give the node back.
        properties:
          spec:
            properties:
              exclusive:
                description: >-
                  Share the node with no other request, run or repair. They take turns while it
                  stays drained.
                nullable: true
                type: boolean
              expires:
                description: From this time the request asks for nothing, even if its node is drained.
                format: date-time
                nullable: true
                type: string
              nodeName:
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed; make a new request
                  rule: self == oldSelf
              podResources:
                description: >-
                  Evict only the pods that request a resource whose name matches one of these
                  regular expressions.
                items:
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 32
                minItems: 1
                nullable: true
                type: array
              podSelector:
                description: Evict only the pods that match this label selector, such as app!=storage.
                maxLength: 1024
                nullable: true
                type: string
              priority:
                description: >-
                  A higher priority gets a slot first. By default, 0. Repairs go before any
                  request.
                format: int32
                maximum: 1000.0
                minimum: -1000.0
                nullable: true
                type: integer
              reason:
                description: Why, for people and policies.
                maxLength: 1024
                nullable: true
                type: string
              requestor:
                description: Who. `nodeward release` leaves the requests of others alone.
                maxLength: 253
                nullable: true
                type: string
              urgent:
                default: false
                description: Do not wait for a maintenance window. Everything else still holds.
                type: boolean
              waitForPods:
                description: Once the node is cordoned, evict nothing until these pods have ended.
                nullable: true
                properties:
                  selector:
                    description: A label selector, such as app=training.
                    maxLength: 1024
                    minLength: 1
                    type: string
                  timeout:
                    description: After this long, the drain goes on all the same. By default, there is no limit.
                    maxLength: 20
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                    type: string
                    x-kubernetes-validations:
                    - message: it must be at least 1s
                      rule: self.matches('[1-9]')
                required:
                - selector
                type: object
            required:
            - nodeName
            type: object
            x-kubernetes-validations:
            - message: podSelector cannot be changed; make a new request
              rule: "has(self.podSelector) ? has(oldSelf.podSelector) && self.podSelector == oldSelf.podSelector : !has(oldSelf.podSelector)"
            - message: podResources cannot be changed; make a new request
              rule: "has(self.podResources) ? has(oldSelf.podResources) && self.podResources == oldSelf.podResources : !has(oldSelf.podResources)"
            - message: waitForPods cannot be changed; make a new request
              rule: "has(self.waitForPods) ? has(oldSelf.waitForPods) && self.waitForPods == oldSelf.waitForPods : !has(oldSelf.waitForPods)"
            - message: exclusive cannot be changed; make a new request
              rule: "has(self.exclusive) ? has(oldSelf.exclusive) && self.exclusive == oldSelf.exclusive : !has(oldSelf.exclusive)"
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                default: []
                description: Drained, which says why while it is False; and Ready, which is the same.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                type: integer
              phase:
                enum:
                - Pending
                - Draining
                - Drained
                - null
                nullable: true
                type: string
              pool:
                nullable: true
                type: string
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: DrainRequest
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hoststatuses.nodeward.io
spec:
  group: nodeward.io
  names:
    categories:
    - nodeward
    kind: HostStatus
    plural: hoststatuses
    singular: hoststatus
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What nodeward is doing, and what is stuck. There is one, named cluster.
        properties:
          spec:
            properties:
              approvals:
                additionalProperties:
                  type: string
                description: |-
                  The digests of holds that a person has approved, each with the time. `nodeward approve` adds
                  one, and the controller removes it once its changes are written, or if it matches no hold.
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              agents:
                description: Absent if there is no DaemonSet of agents.
                nullable: true
                properties:
                  available:
                    format: int64
                    type: integer
                  desired:
                    format: int64
                    type: integer
                  updated:
                    format: int64
                    type: integer
                required:
                - available
                - desired
                - updated
                type: object
              cidr:
                description: Absent while the job is disabled.
                nullable: true
                properties:
                  flags:
                    description: The flags that the job's last pass was planned with.
                    properties:
                      cidrPolicy:
                        nullable: true
                        type: string
                      clusterCidr:
                        nullable: true
                        type: string
                      maxCidrBlockMultiple:
                        format: int32
                        nullable: true
                        type: integer
                      nodeCidrMaskSize:
                        format: int32
                        nullable: true
                        type: integer
                      nodeCidrMaskSizeIpv4:
                        format: int32
                        nullable: true
                        type: integer
                      nodeCidrMaskSizeIpv6:
                        format: int32
                        nullable: true
                        type: integer
                      serviceClusterIpRange:
                        nullable: true
                        type: string
                    type: object
                  holds:
                    description: What waits for `nodeward approve`.
                    items:
                      description: Changes that wait for their cause to end, or for `nodeward approve`.
                      properties:
                        daemonSets:
                          description: "The DaemonSets among the dependents, as namespace/name: the first 20."
                          items:
                            type: string
                          type: array
                        dependents:
                          default: []
                          description: "What depends on the changes, each as a kind and a name: the first 20."
                          items:
                            type: string
                          type: array
                        digest:
                          description: It covers each change that is held, and changes when they do.
                          type: string
                        keyCount:
                          format: int64
                          type: integer
                        keys:
                          description: >-
                            For labels, the first 100 keys. For the brake, the one that put it on comes
                            first.
                          items:
                            properties:
                              key:
                                description: For a taint, key:Effect.
                                type: string
                              kind:
                                description: label, annotation, taint or resource.
                                type: string
                            required:
                            - key
                            - kind
                            type: object
                          type: array
                        message:
                          type: string
                        nodeCount:
                          format: int64
                          type: integer
                        nodes:
                          description: The first 10.
                          items:
                            type: string
                          type: array
                        policy:
                          type: string
                        reason:
                          description: |-
                            Brake: the changes are wide, and something depends on them. Partial: a policy's answer may
                            be incomplete. Missing: an object has gone, and nobody may have meant that.
                          type: string
                        sources:
                          description: "The rules or objects behind the changes, as far as they are known: the first 20."
                          items:
                            type: string
                          type: array
                      required:
                      - daemonSets
                      - digest
                      - keyCount
                      - keys
                      - message
                      - nodeCount
                      - nodes
                      - policy
                      - reason
                      - sources
                      type: object
                    type: array
                  mode:
                    description: Whether a job writes, or only reports what it would do.
                    enum:
                    - observe
                    - enforce
                    type: string
                  nodes:
                    properties:
                      assigned:
                        description: They have pod CIDRs.
                        format: int64
                        type: integer
                      pending:
                        description: They are about to get them or, while observing, would get them.
                        format: int64
                        type: integer
                      total:
                        format: int64
                        type: integer
                      waiting:
                        description: They cannot get any now.
                        format: int64
                        type: integer
                    required:
                    - assigned
                    - pending
                    - total
                    - waiting
                    type: object
                  problemCount:
                    format: int64
                    type: integer
                  problems:
                    description: "What is wrong with ranges and with the CIDRs that nodes have: the worst 20."
                    items:
                      description: Something that is wrong with one object.
                      properties:
                        kind:
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                      required:
                      - kind
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                  ranges:
                    description: >-
                      By name, and at most 500. The range that comes from flags is named
                      --cluster-cidr.
                    items:
                      properties:
                        closed:
                          description: It is being deleted, and gives out nothing more.
                          type: boolean
                        families:
                          items:
                            description: |-
                              One family of a range, counted in its own blocks: total = used + reserved + free. Counts stop
                              at 2^63 - 1.
                            properties:
                              blockLength:
                                format: int32
                                type: integer
                              cidr:
                                type: string
                              cooling:
                                description: Those of the free blocks that a deleted node had in the last ten minutes.
                                format: int64
                                type: integer
                              free:
                                format: int64
                                type: integer
                              reserved:
                                description: Overlapping a service range.
                                format: int64
                                type: integer
                              total:
                                format: int64
                                type: integer
                              used:
                                description: Wholly or partly held by nodes, or claimed for them.
                                format: int64
                                type: integer
                            required:
                            - blockLength
                            - cidr
                            - cooling
                            - free
                            - reserved
                            - total
                            - used
                            type: object
                          type: array
                        name:
                          type: string
                      required:
                      - closed
                      - families
                      - name
                      type: object
                    type: array
                  waiting:
                    description: "Why nodes wait: the first 20."
                    items:
                      description: Something that is wrong with one object.
                      properties:
                        kind:
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                      required:
                      - kind
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                required:
                - flags
                - mode
                - nodes
                - problemCount
                - problems
                - ranges
                - waiting
                type: object
              conditions:
                default: []
                description: |-
                  Ready, Available, Progressing and Degraded, and one more for each part of the controller,
                  such as CidrDegraded. Those turn True at once; Degraded follows two minutes later.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              controller:
                nullable: true
                properties:
                  allowFiles:
                    description: --allow-files
                    items:
                      type: string
                    type: array
                  allowReads:
                    description: --allow-reads
                    items:
                      type: string
                    type: array
                  allowRegistries:
                    description: --allow-registries
                    items:
                      type: string
                    type: array
                  jobFlags:
                    description: |-
                      The flags of each job that is not disabled, by the job's name. They are written as soon as a
                      controller leads, and `nodeward plan` and `nodeward explain` start from them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  leaderElection:
                    description: Whether it holds a Lease while it works.
                    type: boolean
                  namespace:
                    description: Where its Lease and its policies are.
                    type: string
                  policyKeys:
                    description: The public keys of --policy-keys, each as PEM.
                    items:
                      type: string
                    type: array
                  policyLimits:
                    description: --policy-fuel, --policy-memory and --policy-timeout.
                    nullable: true
                    properties:
                      fuel:
                        format: int64
                        type: integer
                      memoryBytes:
                        format: int64
                        type: integer
                      timeoutMilliseconds:
                        format: int64
                        type: integer
                    required:
                    - fuel
                    - memoryBytes
                    - timeoutMilliseconds
                    type: object
                  version:
                    type: string
                required:
                - leaderElection
                - namespace
                - version
                type: object
              drain:
                description: Absent while the job is disabled.
                nullable: true
                properties:
                  holding:
                    description: Nodes that hold a slot or, while observing, would get one.
                    format: int64
                    type: integer
                  mode:
                    description: Whether a job writes, or only reports what it would do.
                    enum:
                    - observe
                    - enforce
                    type: string
                  nodeName:
                    description: The node that the controller runs on, which is drained last.
                    nullable: true
                    type: string
                  pauses:
                    description: The first 20 pauses of pools.
                    items:
                      description: One reason for which a pool is paused.
                      properties:
                        holder:
                          nullable: true
                          type: string
                        name:
                          description: The name of the MaintenancePause, or the query of pauseWhen.
                          nullable: true
                          type: string
                        pool:
                          type: string
                        reason:
                          nullable: true
                          type: string
                        source:
                          enum:
                          - MaintenancePause
                          - Annotation
                          - Spec
                          - Query
                          - QueryFailed
                          type: string
                        until:
                          description: >-
                            Time is a wrapper around time.Time which supports correct marshaling to YAML
                            and JSON.  Wrappers are provided for many of the factory methods that the time
                            package offers.
                          format: date-time
                          nullable: true
                          type: string
                      required:
                      - pool
                      - source
                      type: object
                    type: array
                  poolCount:
                    format: int64
                    type: integer
                  problemCount:
                    format: int64
                    type: integer
                  problems:
                    description: The first 20.
                    items:
                      description: Something that is wrong with one object.
                      properties:
                        kind:
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                      required:
                      - kind
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                  takenByOthers:
                    description: The first 20 nodes that someone other than nodeward has taken out of service.
                    items:
                      properties:
                        by:
                          description: >-
                            The tool that has cordoned it or is removing it, or else the field manager of
                            its cordon.
                          type: string
                        node:
                          type: string
                      required:
                      - by
                      - node
                      type: object
                    type: array
                  waiting:
                    description: Nodes that are asked for and hold no slot.
                    format: int64
                    type: integer
                required:
                - holding
                - mode
                - poolCount
                - problemCount
                - problems
                - waiting
                type: object
              labels:
                description: Absent while the job is disabled.
                nullable: true
                properties:
                  flags:
                    description: >-
                      The controller's flags and configuration, which `nodeward plan` and `nodeward
                      explain` start from.
                    properties:
                      denyLabelNs:
                        default: []
                        items:
                          type: string
                        type: array
                      denyNodeFeatureLabels:
                        default: false
                        type: boolean
                      denyOverwrite:
                        default: false
                        description: restrictions.allowOverwrite is false.
                        type: boolean
                      disableAnnotations:
                        default: false
                        type: boolean
                      disableAutoPrefix:
                        default: false
                        type: boolean
                      disableExtendedResources:
                        default: false
                        type: boolean
                      disableLabels:
                        default: false
                        type: boolean
                      enableTaints:
                        default: false
                        type: boolean
                      extraLabelNs:
                        default: []
                        items:
                          type: string
                        type: array
                      instance:
                        nullable: true
                        type: string
                      labelWhitelist:
                        nullable: true
                        type: string
                      nfdNamespace:
                        nullable: true
                        type: string
                      nodeFeatureNamespaceSelector:
                        nullable: true
                        type: string
                      nodeSelector:
                        nullable: true
                        type: string
                    type: object
                  holdCount:
                    format: int64
                    type: integer
                  holds:
                    description: "Changes that wait for `nodeward approve`: the first 50 groups."
                    items:
                      description: Changes that wait for their cause to end, or for `nodeward approve`.
                      properties:
                        daemonSets:
                          description: "The DaemonSets among the dependents, as namespace/name: the first 20."
                          items:
                            type: string
                          type: array
                        dependents:
                          default: []
                          description: "What depends on the changes, each as a kind and a name: the first 20."
                          items:
                            type: string
                          type: array
                        digest:
                          description: It covers each change that is held, and changes when they do.
                          type: string
                        keyCount:
                          format: int64
                          type: integer
                        keys:
                          description: >-
                            For labels, the first 100 keys. For the brake, the one that put it on comes
                            first.
                          items:
                            properties:
                              key:
                                description: For a taint, key:Effect.
                                type: string
                              kind:
                                description: label, annotation, taint or resource.
                                type: string
                            required:
                            - key
                            - kind
                            type: object
                          type: array
                        message:
                          type: string
                        nodeCount:
                          format: int64
                          type: integer
                        nodes:
                          description: The first 10.
                          items:
                            type: string
                          type: array
                        policy:
                          type: string
                        reason:
                          description: |-
                            Brake: the changes are wide, and something depends on them. Partial: a policy's answer may
                            be incomplete. Missing: an object has gone, and nobody may have meant that.
                          type: string
                        sources:
                          description: "The rules or objects behind the changes, as far as they are known: the first 20."
                          items:
                            type: string
                          type: array
                      required:
                      - daemonSets
                      - digest
                      - keyCount
                      - keys
                      - message
                      - nodeCount
                      - nodes
                      - policy
                      - reason
                      - sources
                      type: object
                    type: array
                  mode:
                    description: Whether a job writes, or only reports what it would do.
                    enum:
                    - observe
                    - enforce
                    type: string
                  nodes:
                    properties:
                      differing:
                        description: They are not as the policies would have them, whether they are selected or not.
                        format: int64
                        type: integer
                      held:
                        description: They have a change that is held.
                        format: int64
                        type: integer
                      pending:
                        description: They are about to be written or, while observing, would be.
                        format: int64
                        type: integer
                      selected:
                        description: --node-selector lets them be written.
                        format: int64
                        type: integer
                      total:
                        format: int64
                        type: integer
                      withoutFeatures:
                        description: They have no NodeFeature of their own, so whatever nfd says of them is partial.
                        format: int64
                        type: integer
                    required:
                    - differing
                    - held
                    - pending
                    - selected
                    - total
                    - withoutFeatures
                    type: object
                  problemCount:
                    format: int64
                    type: integer
                  problems:
                    description: The first 20.
                    items:
                      description: Something that is wrong with one object.
                      properties:
                        kind:
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                      required:
                      - kind
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                  recent:
                    description: What the brake has let through in the last ten minutes.
                    items:
                      properties:
                        among:
                          description: The nodes that those were counted against.
                          format: int64
                          type: integer
                        key:
                          description: For a taint, key:Effect.
                          type: string
                        kind:
                          description: label, annotation, taint or resource.
                          type: string
                        lastTime:
                          description: >-
                            Time is a wrapper around time.Time which supports correct marshaling to YAML
                            and JSON.  Wrappers are provided for many of the factory methods that the time
                            package offers.
                          format: date-time
                          type: string
                        nodeCount:
                          format: int64
                          type: integer
                      required:
                      - among
                      - key
                      - kind
                      - lastTime
                      - nodeCount
                      type: object
                    type: array
                required:
                - flags
                - holdCount
                - holds
                - mode
                - nodes
                - problemCount
                - problems
                - recent
                type: object
              leader:
                description: The holder of the Lease that wrote this status. Absent if there is no election.
                nullable: true
                type: string
              observed:
                additionalProperties:
                  items:
                    description: The version of one input of a job.
                    properties:
                      input:
                        description: The API path of a collection of objects, or policy/HOOK/NAME.
                        type: string
                      version:
                        description: >-
                          A digest of the objects' UIDs, generations, labels and annotations, or the
                          policy's digest.
                        type: string
                    required:
                    - input
                    - version
                    type: object
                  type: array
                description: |-
                  For each job, the configuration that it has finished acting on. A job is absent until it has
                  made a whole pass under this leader, and the writes that the configuration caused have landed.
                type: object
              observedGeneration:
                format: int64
                type: integer
              policies:
                default: []
                items:
                  properties:
                    configMapVersion:
                      description: The resourceVersion of the ConfigMap that this describes.
                      nullable: true
                      type: string
                    error:
                      description: Why the two differ, or why the running version cannot be called.
                      type: string
                    holds:
                      description: What keeps it from deciding until `nodeward approve`.
                      items:
                        description: Changes that wait for their cause to end, or for `nodeward approve`.
                        properties:
                          daemonSets:
                            description: "The DaemonSets among the dependents, as namespace/name: the first 20."
                            items:
                              type: string
                            type: array
                          dependents:
                            default: []
                            description: "What depends on the changes, each as a kind and a name: the first 20."
                            items:
                              type: string
                            type: array
                          digest:
                            description: It covers each change that is held, and changes when they do.
                            type: string
                          keyCount:
                            format: int64
                            type: integer
                          keys:
                            description: >-
                              For labels, the first 100 keys. For the brake, the one that put it on comes
                              first.
                            items:
                              properties:
                                key:
                                  description: For a taint, key:Effect.
                                  type: string
                                kind:
                                  description: label, annotation, taint or resource.
                                  type: string
                              required:
                              - key
                              - kind
                              type: object
                            type: array
                          message:
                            type: string
                          nodeCount:
                            format: int64
                            type: integer
                          nodes:
                            description: The first 10.
                            items:
                              type: string
                            type: array
                          policy:
                            type: string
                          reason:
                            description: |-
                              Brake: the changes are wide, and something depends on them. Partial: a policy's answer may
                              be incomplete. Missing: an object has gone, and nobody may have meant that.
                            type: string
                          sources:
                            description: "The rules or objects behind the changes, as far as they are known: the first 20."
                            items:
                              type: string
                            type: array
                        required:
                        - daemonSets
                        - digest
                        - keyCount
                        - keys
                        - message
                        - nodeCount
                        - nodes
                        - policy
                        - reason
                        - sources
                        type: object
                      type: array
                    hook:
                      type: string
                    mode:
                      description: "The mode that is asked for: enforce, shadow or off."
                      type: string
                    name:
                      type: string
                    phase:
                      default: ""
                      description: |-
                        How the version that is asked for stands: Loading, Running, Waiting (it is tried again),
                        Refused or Off. More may be added.
                      type: string
                    running:
                      description: The digest of the version that is being called; empty if none is.
                      type: string
                    shadow:
                      description: >-
                        How a candidate's decisions differ from those that are made now. A subject is a
                        node or a pool.
                      nullable: true
                      properties:
                        compared:
                          description: Fewer than the subjects if several calls used their whole budget.
                          format: int64
                          type: integer
                        differing:
                          format: int64
                          type: integer
                        enforcing:
                          description: >-
                            The digest of the version of this policy that goes on deciding; empty if there
                            is none.
                          type: string
                        examples:
                          description: The first five, failures first.
                          items:
                            description: The decisions that only one side makes.
                            properties:
                              candidate:
                                type: string
                              running:
                                type: string
                              subject:
                                type: string
                            required:
                            - candidate
                            - running
                            - subject
                            type: object
                          type: array
                        failed:
                          description: The candidate gave no answer.
                          format: int64
                          type: integer
                        subjects:
                          format: int64
                          type: integer
                      required:
                      - compared
                      - differing
                      - enforcing
                      - examples
                      - failed
                      - subjects
                      type: object
                    unused:
                      description: No flag or pool names it, or its job is disabled.
                      type: boolean
                    wanted:
                      description: >-
                        The digest of the version that is asked for. It covers the module, settings,
                        reads and mode.
                      type: string
                  required:
                  - error
                  - hook
                  - mode
                  - name
                  - running
                  - wanted
                  type: object
                type: array
              run:
                description: Absent while the job is disabled.
                nullable: true
                properties:
                  mode:
                    description: Whether a job writes, or only reports what it would do.
                    enum:
                    - observe
                    - enforce
                    type: string
                  problemCount:
                    format: int64
                    type: integer
                  problems:
                    description: The first 20.
                    items:
                      description: Something that is wrong with one object.
                      properties:
                        kind:
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                      required:
                      - kind
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                  unfinished:
                    description: The first 20 runs that have nodes left to do.
                    items:
                      properties:
                        name:
                          type: string
                        nodes:
                          properties:
                            active:
                              format: int64
                              type: integer
                            failed:
                              format: int64
                              type: integer
                            skipped:
                              description: A person has given up on them, with nodeward release --force.
                              format: int64
                              type: integer
                            succeeded:
                              format: int64
                              type: integer
                            total:
                              format: int64
                              type: integer
                            waiting:
                              description: Their work has not begun.
                              format: int64
                              type: integer
                          required:
                          - active
                          - failed
                          - skipped
                          - succeeded
                          - total
                          - waiting
                          type: object
                        phase:
                          enum:
                          - Pending
                          - Running
                          - Succeeded
                          - Halted
                          type: string
                      required:
                      - name
                      - nodes
                      - phase
                      type: object
                    type: array
                required:
                - mode
                - problemCount
                - problems
                - unfinished
                type: object
              sriov:
                description: Absent while the job is disabled.
                nullable: true
                properties:
                  holds:
                    description: Changes that wait for `nodeward approve`.
                    items:
                      description: Changes that wait for their cause to end, or for `nodeward approve`.
                      properties:
                        daemonSets:
                          description: "The DaemonSets among the dependents, as namespace/name: the first 20."
                          items:
                            type: string
                          type: array
                        dependents:
                          default: []
                          description: "What depends on the changes, each as a kind and a name: the first 20."
                          items:
                            type: string
                          type: array
                        digest:
                          description: It covers each change that is held, and changes when they do.
                          type: string
                        keyCount:
                          format: int64
                          type: integer
                        keys:
                          description: >-
                            For labels, the first 100 keys. For the brake, the one that put it on comes
                            first.
                          items:
                            properties:
                              key:
                                description: For a taint, key:Effect.
                                type: string
                              kind:
                                description: label, annotation, taint or resource.
                                type: string
                            required:
                            - key
                            - kind
                            type: object
                          type: array
                        message:
                          type: string
                        nodeCount:
                          format: int64
                          type: integer
                        nodes:
                          description: The first 10.
                          items:
                            type: string
                          type: array
                        policy:
                          type: string
                        reason:
                          description: |-
                            Brake: the changes are wide, and something depends on them. Partial: a policy's answer may
                            be incomplete. Missing: an object has gone, and nobody may have meant that.
                          type: string
                        sources:
                          description: "The rules or objects behind the changes, as far as they are known: the first 20."
                          items:
                            type: string
                          type: array
                      required:
                      - daemonSets
                      - digest
                      - keyCount
                      - keys
                      - message
                      - nodeCount
                      - nodes
                      - policy
                      - reason
                      - sources
                      type: object
                    type: array
                  mode:
                    description: Whether a job writes, or only reports what it would do.
                    enum:
                    - observe
                    - enforce
                    type: string
                  namespace:
                    description: Where the SriovNetworkNodePolicies are.
                    type: string
                  nodeSelector:
                    description: --node-selector
                    nullable: true
                    type: string
                  nodes:
                    description: Of the nodes that have an agent. The other four add up to the total.
                    properties:
                      failed:
                        description: They have failed, or are known to be unable.
                        format: int64
                        type: integer
                      total:
                        format: int64
                        type: integer
                      updated:
                        description: They have what the target asks for.
                        format: int64
                        type: integer
                      updating:
                        description: They have been told to, and may be waiting for a slot.
                        format: int64
                        type: integer
                      waiting:
                        description: >-
                          They wait for proof, or for a hold or a halt to end. While observing, they
                          would be changed.
                        format: int64
                        type: integer
                    required:
                    - failed
                    - total
                    - updated
                    - updating
                    - waiting
                    type: object
                  policyCount:
                    format: int64
                    type: integer
                  problemCount:
                    format: int64
                    type: integer
                  problems:
                    description: The first 20.
                    items:
                      description: Something that is wrong with one object.
                      properties:
                        kind:
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                      required:
                      - kind
                      - message
                      - name
                      - reason
                      type: object
                    type: array
                  target:
                    description: The revision that holds the policies as they are now.
                    type: string
                required:
                - mode
                - namespace
                - nodes
                - policyCount
                - problemCount
                - problems
                - target
                type: object
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: HostStatus
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenancepools.nodeward.io
spec:
  group: nodeward.io
  names:
    categories:
    - nodeward
    kind: MaintenancePool
    plural: maintenancepools
    singular: maintenancepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.total
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.nodes.holding
      name: Slots
      type: integer
    - jsonPath: .status.nodes.unavailable
      name: Unavailable
      type: integer
    - jsonPath: .status.rollout.phase
      name: Rollout
      type: string
    - jsonPath: .status.paused
      name: Paused
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of nodes, and how many of them may be out of service at once.
        properties:
          spec:
            properties:
              drain:
                default:
                  deleteEmptyDirData: true
                  force: false
                  settle: 0s
                  skipEviction: false
                  taintWaiting: false
                  timeout: 10m
                properties:
                  deleteEmptyDirData:
                    default: true
                    description: Evict pods that have an emptyDir, whose data is then lost.
                    type: boolean
                  force:
                    default: false
                    description: Evict pods that have no controller too. Disruption budgets still hold.
                    type: boolean
                  ignoreDoNotDisrupt:
                    description: |-
                      Also evict pods that have the annotation karpenter.sh/do-not-disrupt, or
                      cluster-autoscaler.kubernetes.io/safe-to-evict: "false". By default their nodes wait.
                    nullable: true
                    type: boolean
                  loadBalancerDelay:
                    description: |-
                      Take the node out of cloud load balancers as it is cordoned, and wait this long before the first
                      eviction. By default, it stays in them.
                    maxLength: 20
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                    type: string
                  podSelector:
                    description: |-
                      Evict only the pods that match this label selector, such as app!=storage. Pods that use a device
                      which is to change are evicted all the same.
                    maxLength: 1024
                    nullable: true
                    type: string
                  settle:
                    default: 0s
                    description: How long a node keeps its slot after it is back in service.
                    maxLength: 20
                    minLength: 2
                    pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                    type: string
                  skipEviction:
                    default: false
                    description: "Only cordon: count the node as drained with its pods running."
                    type: boolean
                  taintWaiting:
                    default: false
                    description: >-
                      Give nodes that wait for a slot the taint
                      nodeward.io/drain-pending:PreferNoSchedule.
                    type: boolean
                  timeout:
                    default: 10m
                    description: >-
                      How long evictions may take before the node gives up its turn, such as 90s or
                      1h30m.
                    maxLength: 20
                    minLength: 2
                    pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                    type: string
                    x-kubernetes-validations:
                    - message: it must be at least 1s
                      rule: self.matches('[1-9]')
                type: object
              health:
                description: >-
                  node-health ConfigMaps. A node that any of them finds unfit counts as
                  unavailable, and is not given back.
                items:
                  type: string
                maxItems: 16
                type: array
              maxParallel:
                default: 1
                description: "How many nodes may hold a slot: a number, or a percentage that is rounded down to at least 1."
                maximum: 1000000.0
                minimum: 1.0
                nullable: true
                pattern: ^([1-9][0-9]?|100)%$
                x-kubernetes-int-or-string: true
              maxUnavailable:
                description: |-
                  Bounds those, plus the nodes that are NotReady, without a network, unfit, cordoned by others or
                  being removed. By default, the larger of maxParallel and 10%.
                maximum: 1000000.0
                minimum: 1.0
                nullable: true
                pattern: ^([1-9][0-9]?|100)%$
                x-kubernetes-int-or-string: true
              newNodes:
                description: >-
                  Which SR-IOV revision a node that joins during a rollout gets. By default,
                  WhenProven.
                enum:
                - WhenProven
                - Target
                - Current
                - null
                nullable: true
                type: string
              nodeSelector:
                description: |-
                  {} selects every node. A node belongs to the pool with the most requirements among those
                  that select it, and then to the first by name.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and the other operators take none
                        rule: >-
                          (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                          size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              parallelControlPlane:
                description: |-
                  Let the pool's budget alone limit its control-plane nodes. By default they go one at a time
                  across all pools, and none goes while another is down.
                nullable: true
                type: boolean
              pauseWhen:
                description: >-
                  PromQL queries for the server in --prometheus-url. The pool is paused while one
                  has a result, or fails.
                items:
                  maxLength: 2048
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              paused:
                default: false
                description: |-
                  Begin nothing new: no slot, eviction, reboot or change of VFs. The annotation
                  nodeward.io/paused does the same, and its value is shown as the reason.
                type: boolean
              policies:
                description: >-
                  drain-order ConfigMaps. The first orders, and any may hold a node back. By
                  default, spread.
                items:
                  type: string
                maxItems: 16
                type: array
              repair:
                description: What to do about nodes that are unfit. With none, nothing is repaired.
                nullable: true
                properties:
                  after:
                    description: >-
                      How long a node must be unfit before the first step, and how long it has to
                      recover after each. By default, 5m.
                    maxLength: 20
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                    type: string
                    x-kubernetes-validations:
                    - message: it must be at least 1s
                      rule: self.matches('[1-9]')
                  haltAbove:
                    description: "With more unfit nodes than this, no repair begins: a number, or a percentage that is rounded up. By default, 20%."
                    maximum: 1000000.0
                    minimum: 1.0
                    nullable: true
                    pattern: ^([1-9][0-9]?|100)%$
                    x-kubernetes-int-or-string: true
                  steps:
                    description: "Each is Reboot, {run: NAME} or Quarantine, and gets one try. Quarantine keeps the node drained for a person."
                    items:
                      pattern: ^(Reboot|Quarantine)$
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 8
                    minItems: 1
                    type: array
                  timeout:
                    description: How long a reboot may take, or a run may take to begin. By default, 30m.
                    maxLength: 20
                    minLength: 2
                    nullable: true
                    pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                    type: string
                    x-kubernetes-validations:
                    - message: it must be at least 1s
                      rule: self.matches('[1-9]')
                  urgent:
                    description: Do not wait for a maintenance window.
                    nullable: true
                    type: boolean
                required:
                - steps
                type: object
              topology:
                description: >-
                  Limits on where the slots may be. Nodes that lack the label are a domain of
                  their own.
                items:
                  properties:
                    ignoreUnavailable:
                      description: >-
                        Count only slots towards maxDomains, and not nodes that are unavailable for
                        another reason.
                      nullable: true
                      type: boolean
                    key:
                      description: A node label, such as topology.kubernetes.io/zone.
                      minLength: 1
                      type: string
                    maxDomains:
                      description: How many of its values may have slots or unavailable nodes at once.
                      format: int32
                      minimum: 1.0
                      nullable: true
                      type: integer
                    maxPerDomain:
                      description: How many slots one value may have.
                      format: int32
                      minimum: 1.0
                      nullable: true
                      type: integer
                  required:
                  - key
                  type: object
                maxItems: 8
                type: array
              trialTimeout:
                description: |-
                  How long the node that tries a new SR-IOV configuration may take, once it is drained, before
                  the rollout halts. By default, 30m.
                maxLength: 20
                minLength: 2
                nullable: true
                pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                type: string
                x-kubernetes-validations:
                - message: it must be at least 1s
                  rule: self.matches('[1-9]')
              windows:
                description: When slots may be granted. With none, always.
                items:
                  properties:
                    days:
                      description: The days on which it opens. With none, every day.
                      items:
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      type: array
                    end:
                      description: On the next day, unless it is later than the start.
                      pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    start:
                      description: Such as "22:00".
                      pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                      type: string
                    timeZone:
                      default: UTC
                      description: An IANA name, such as Europe/Berlin.
                      type: string
                  required:
                  - end
                  - start
                  type: object
                maxItems: 32
                type: array
            required:
            - nodeSelector
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              conditions:
                default: []
                description: "Ready: it is valid and selects nodes. Progressing: nodes wait or are out. Degraded: one is stuck."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodes:
                default:
                  holding: 0
                  maxParallel: 0
                  maxUnavailable: 0
                  total: 0
                  unavailable: 0
                  waiting: 0
                properties:
                  holding:
                    description: They hold a slot.
                    format: int64
                    type: integer
                  maxParallel:
                    description: The limits, as numbers of nodes.
                    format: int64
                    type: integer
                  maxUnavailable:
                    format: int64
                    type: integer
                  total:
                    format: int64
                    type: integer
                  unavailable:
                    description: >-
                      Those, and the nodes that are NotReady, without a network, unfit, cordoned or
                      being removed.
                    format: int64
                    type: integer
                  waiting:
                    format: int64
                    type: integer
                required:
                - holding
                - maxParallel
                - maxUnavailable
                - total
                - unavailable
                - waiting
                type: object
              observedGeneration:
                format: int64
                type: integer
              paused:
                default: false
                type: boolean
              pauses:
                description: Each reason for which it is paused.
                items:
                  description: One reason for which a pool is paused.
                  properties:
                    holder:
                      nullable: true
                      type: string
                    name:
                      description: The name of the MaintenancePause, or the query of pauseWhen.
                      nullable: true
                      type: string
                    pool:
                      type: string
                    reason:
                      nullable: true
                      type: string
                    source:
                      enum:
                      - MaintenancePause
                      - Annotation
                      - Spec
                      - Query
                      - QueryFailed
                      type: string
                    until:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - pool
                  - source
                  type: object
                type: array
              rollout:
                description: Of SR-IOV policies. Absent if none of its nodes has an agent.
                nullable: true
                properties:
                  current:
                    description: The last revision that every node of the pool had; empty if there has been none.
                    type: string
                  message:
                    description: Which node is trying the target, or what has halted it.
                    type: string
                  nodes:
                    description: Of the nodes that have an agent. The other four add up to the total.
                    properties:
                      failed:
                        description: They have failed, or are known to be unable.
                        format: int64
                        type: integer
                      total:
                        format: int64
                        type: integer
                      updated:
                        description: They have what the target asks for.
                        format: int64
                        type: integer
                      updating:
                        description: They have been told to, and may be waiting for a slot.
                        format: int64
                        type: integer
                      waiting:
                        description: >-
                          They wait for proof, or for a hold or a halt to end. While observing, they
                          would be changed.
                        format: int64
                        type: integer
                    required:
                    - failed
                    - total
                    - updated
                    - updating
                    - waiting
                    type: object
                  phase:
                    description: "Observing, Held, Halted, Proving, Rolling, Waiting or Complete: the first that holds of any node."
                    type: string
                  target:
                    type: string
                required:
                - current
                - message
                - nodes
                - phase
                - target
                type: object
              slots:
                default: []
                description: The first 100.
                items:
                  properties:
                    blockers:
                      description: The first 10 of those that cannot just now.
                      items:
                        properties:
                          disruptionBudgets:
                            items:
                              type: string
                            type: array
                          message:
                            type: string
                          pod:
                            description: namespace/name.
                            type: string
                          reason:
                            type: string
                        required:
                        - disruptionBudgets
                        - message
                        - pod
                        - reason
                        type: object
                      type: array
                    heldSince:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    message:
                      type: string
                    node:
                      type: string
                    phase:
                      description: Granted, Cordoned, Evicting, Drained, Releasing, Yielding or Settling.
                      type: string
                    phaseSince:
                      description: >-
                        Time is a wrapper around time.Time which supports correct marshaling to YAML
                        and JSON.  Wrappers are provided for many of the factory methods that the time
                        package offers.
                      format: date-time
                      type: string
                    podCount:
                      description: The pods that have yet to leave.
                      format: int64
                      type: integer
                    reason:
                      type: string
                  required:
                  - blockers
                  - heldSince
                  - message
                  - node
                  - phase
                  - phaseSince
                  - podCount
                  - reason
                  type: object
                type: array
              unfit:
                description: >-
                  The first 20 nodes that are unfit or under repair, with what is being done
                  about each.
                items:
                  properties:
                    message:
                      type: string
                    node:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  type: object
                type: array
              waiting:
                default: []
                description: The first 20, with the next to go at the top.
                items:
                  properties:
                    message:
                      type: string
                    node:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  type: object
                type: array
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: MaintenancePool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenanceruns.nodeward.io
spec:
  group: nodeward.io
  names:
    categories:
    - nodeward
    kind: MaintenanceRun
    plural: maintenanceruns
    singular: maintenancerun
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nodes.total
      name: Nodes
      type: integer
    - jsonPath: .status.nodes.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.nodes.failed
      name: Failed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Drains each selected node, runs a pod on it, and gives it back. Whoever may
          make one is root on the nodes.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            properties:
              maxFailures:
                default: 0
                description: >-
                  With more failed nodes than this, no other is begun. A node that fails stays
                  drained.
                format: int32
                minimum: 0.0
                type: integer
              nodeSelector:
                description: "{} selects every node. With none, the run does nothing by itself, and a pool's repair step can name it."
                nullable: true
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and the other operators take none
                        rule: >-
                          (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) &&
                          size(self.values) > 0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              order:
                description: Finish the nodes that have one value of a label before those that have the next.
                nullable: true
                properties:
                  key:
                    description: >-
                      A node label, such as topology.kubernetes.io/zone. Its values go in sorted
                      order, and nodes that lack it go last.
                    minLength: 1
                    type: string
                required:
                - key
                type: object
              reboot:
                description: >-
                  Whether the node's agent reboots it after the work. ByWork waits for a reboot
                  that the work itself asks for. By default, Never.
                enum:
                - Never
                - IfRequired
                - Always
                - ByWork
                - null
                nullable: true
                type: string
              suspend:
                default: false
                description: Begin no further node. Those that have begun are finished.
                type: boolean
              timeout:
                description: >-
                  How long each of the work, the reboot, the node's recovery and the verification
                  may take. By default, 1h.
                maxLength: 20
                minLength: 2
                nullable: true
                pattern: ^([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?$
                type: string
                x-kubernetes-validations:
                - message: it must be at least 1s
                  rule: self.matches('[1-9]')
              verify:
                description: >-
                  A pod template, which is run once the node is fit again. The node is given back
                  only if it succeeds.
                nullable: true
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: A pod's spec. It may not name a node, and it tolerates every taint.
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        minItems: 1
                        type: array
                      restartPolicy:
                        enum:
                        - Never
                        type: string
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              work:
                description: A pod template, which is run once on each drained node.
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: A pod's spec. It may not name a node, and it tolerates every taint.
                    properties:
                      containers:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        minItems: 1
                        type: array
                      restartPolicy:
                        enum:
                        - Never
                        type: string
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
            required:
            - work
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              active:
                description: The first 50 nodes that are being worked on.
                items:
                  description: A node on which the run has begun, and has neither succeeded nor failed.
                  properties:
                    message:
                      description: What the node waits for.
                      type: string
                    node:
                      type: string
                    since:
                      description: When the stage began.
                      format: date-time
                      type: string
                    stage:
                      description: Draining, Working, Rebooting, Recovering or Verifying.
                      type: string
                  required:
                  - message
                  - node
                  - since
                  - stage
                  type: object
                type: array
              attempts:
                default: 0
                description: How many times work has been begun on a node.
                format: int64
                type: integer
              conditions:
                default: []
                description: "Ready: the run has succeeded, and until then it says what the run is doing. Degraded: it needs a person."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failed:
                description: The first 20 nodes that have failed.
                items:
                  properties:
                    exitCode:
                      format: int32
                      nullable: true
                      type: integer
                    log:
                      description: The end of the failed container's log, or its termination message.
                      type: string
                    message:
                      type: string
                    node:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - node
                  - reason
                  type: object
                type: array
              nodes:
                default:
                  active: 0
                  failed: 0
                  skipped: 0
                  succeeded: 0
                  total: 0
                  waiting: 0
                properties:
                  active:
                    format: int64
                    type: integer
                  failed:
                    format: int64
                    type: integer
                  skipped:
                    description: A person has given up on them, with nodeward release --force.
                    format: int64
                    type: integer
                  succeeded:
                    format: int64
                    type: integer
                  total:
                    format: int64
                    type: integer
                  waiting:
                    description: Their work has not begun.
                    format: int64
                    type: integer
                required:
                - active
                - failed
                - skipped
                - succeeded
                - total
                - waiting
                type: object
              observedGeneration:
                format: int64
                type: integer
              phase:
                enum:
                - Pending
                - Running
                - Succeeded
                - Halted
                - null
                nullable: true
                type: string
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: MaintenanceRun
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodestates.nodeward.io
spec:
  group: nodeward.io
  names:
    categories:
    - nodeward
    kind: NodeState
    plural: nodestates
    singular: nodestate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.revision
      name: Revision
      type: string
    - jsonPath: .status.syncStatus
      name: Sync
      type: string
    - jsonPath: .status.need.scope
      name: Needs
      type: string
    - jsonPath: .spec.drained.scope
      name: Drained
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.lastSyncError
      name: Error
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One node's NICs. Its agent makes it and writes the status, and the controller
          writes the spec.
        properties:
          spec:
            properties:
              digest:
                description: Of the interfaces. The status echoes it.
                type: string
              drained:
                description: The node has been drained for one need of its agent's.
                nullable: true
                properties:
                  scope:
                    enum:
                    - none
                    - sriov-pods
                    - all-pods
                    - reboot
                    type: string
                  token:
                    description: That of the need. The agent acts on no other.
                    type: string
                required:
                - scope
                - token
                type: object
              interfaces:
                items:
                  properties:
                    externallyManaged:
                      description: Someone else makes the VFs, and sets the PF's MTU.
                      type: boolean
                    mtu:
                      description: The PF's is raised to this, and never lowered.
                      format: int32
                      nullable: true
                      type: integer
                    name:
                      default: ""
                      type: string
                    numVfs:
                      format: int32
                      type: integer
                    pciAddress:
                      type: string
                    vfGroups:
                      default: []
                      description: The strongest policy's comes first. No two overlap.
                      items:
                        properties:
                          deviceType:
                            default: netdevice
                            enum:
                            - netdevice
                            - vfio-pci
                            type: string
                          excludeTopology:
                            type: boolean
                          isRdma:
                            type: boolean
                          mtu:
                            format: int32
                            nullable: true
                            type: integer
                          needVhostNet:
                            type: boolean
                          policyName:
                            type: string
                          resourceName:
                            type: string
                          vfRange:
                            description: Such as 0-3.
                            type: string
                        required:
                        - policyName
                        - resourceName
                        - vfRange
                        type: object
                      type: array
                  required:
                  - numVfs
                  - pciAddress
                  type: object
                type: array
              previous:
                description: What the node goes back to, if a change is withdrawn before it has begun.
                nullable: true
                properties:
                  digest:
                    description: Of the interfaces. The status echoes it.
                    type: string
                  interfaces:
                    items:
                      properties:
                        externallyManaged:
                          description: Someone else makes the VFs, and sets the PF's MTU.
                          type: boolean
                        mtu:
                          description: The PF's is raised to this, and never lowered.
                          format: int32
                          nullable: true
                          type: integer
                        name:
                          default: ""
                          type: string
                        numVfs:
                          format: int32
                          type: integer
                        pciAddress:
                          type: string
                        vfGroups:
                          default: []
                          description: The strongest policy's comes first. No two overlap.
                          items:
                            properties:
                              deviceType:
                                default: netdevice
                                enum:
                                - netdevice
                                - vfio-pci
                                type: string
                              excludeTopology:
                                type: boolean
                              isRdma:
                                type: boolean
                              mtu:
                                format: int32
                                nullable: true
                                type: integer
                              needVhostNet:
                                type: boolean
                              policyName:
                                type: string
                              resourceName:
                                type: string
                              vfRange:
                                description: Such as 0-3.
                                type: string
                            required:
                            - policyName
                            - resourceName
                            - vfRange
                            type: object
                          type: array
                      required:
                      - numVfs
                      - pciAddress
                      type: object
                    type: array
                  revision:
                    description: >-
                      The ControllerRevision that this was rendered from. With none, the agent
                      touches no NIC.
                    type: string
                type: object
              reboot:
                description: A run or a repair wants the node rebooted.
                nullable: true
                properties:
                  bootID:
                    description: >-
                      The boot to end. In any other the order means nothing, so it causes one reboot
                      at most.
                    type: string
                  ifRequired:
                    description: Reboot only if the host's reboot sentinel is set.
                    type: boolean
                  token:
                    description: The status echoes it, if no reboot is required.
                    type: string
                required:
                - bootID
                - token
                type: object
              retry:
                description: A time. A later one makes the agent try again what it has given up on.
                type: string
              revision:
                description: >-
                  The ControllerRevision that this was rendered from. With none, the agent
                  touches no NIC.
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              appliedDigest:
                description: The last digest that succeeded.
                type: string
              bootID:
                description: Empty until the agent has looked at the host.
                type: string
              digest:
                description: The digest and the retry of the spec that syncStatus speaks of.
                type: string
              host:
                properties:
                  canSetKernelArguments:
                    type: boolean
                  missingKernelArguments:
                    description: Those that turn the IOMMU on, and that the kernel was not started with.
                    items:
                      type: string
                    type: array
                  missingModules:
                    items:
                      type: string
                    type: array
                  needsPciRealloc:
                    description: >-
                      The kernel has had no address space for VFs, and was not started with
                      pci=realloc.
                    type: boolean
                  unloadedModules:
                    description: "Of the modules that a policy may need: those that could be loaded, and those that could not."
                    items:
                      type: string
                    type: array
                type: object
              interfaces:
                description: Every NIC that can have VFs.
                items:
                  properties:
                    Vfs:
                      items:
                        properties:
                          deviceID:
                            default: ""
                            type: string
                          driver:
                            type: string
                          mac:
                            description: As its PF has it.
                            type: string
                          mtu:
                            format: int32
                            nullable: true
                            type: integer
                          name:
                            description: These three are absent while a pod has it, or it has no kernel driver.
                            type: string
                          pciAddress:
                            default: ""
                            type: string
                          routes:
                            enum:
                            - None
                            - Some
                            - Default
                            type: string
                          vfID:
                            default: 0
                            format: int32
                            type: integer
                        type: object
                      type: array
                    altNames:
                      items:
                        type: string
                      type: array
                    deviceID:
                      default: ""
                      type: string
                    driver:
                      default: ""
                      type: string
                    externallyManaged:
                      type: boolean
                    iommu:
                      type: boolean
                    linkAdminState:
                      default: ""
                      description: up or down.
                      type: string
                    linkSpeed:
                      type: string
                    linkType:
                      default: ""
                      description: ETH or IB.
                      type: string
                    mac:
                      default: ""
                      type: string
                    maxMtu:
                      description: The most that its driver takes.
                      format: int32
                      nullable: true
                      type: integer
                    mtu:
                      default: 0
                      format: int32
                      type: integer
                    name:
                      default: ""
                      type: string
                    numVfs:
                      default: 0
                      format: int32
                      type: integer
                    owned:
                      description: The agent has a record of it, and so resets it once no policy selects it.
                      type: boolean
                    pciAddress:
                      default: ""
                      type: string
                    permanentMac:
                      type: string
                    rdma:
                      type: boolean
                    routes:
                      description: "The host's routes that go through it: itself, a device on top of it, or one of its VFs."
                      enum:
                      - None
                      - Some
                      - Default
                      type: string
                    switchdev:
                      description: Its VFs have representors. The agent changes nothing on such a PF.
                      type: boolean
                    totalvfs:
                      default: 0
                      format: int32
                      type: integer
                    vendor:
                      default: ""
                      type: string
                  type: object
                type: array
              lastSyncError:
                type: string
              need:
                description: >-
                  The agent wants the node drained, and holds its slot for as long as this is
                  here.
                nullable: true
                properties:
                  forSpec:
                    default: false
                    description: >-
                      The spec cannot be applied without it. Otherwise it is the host's own, as for a
                      reboot sentinel.
                    type: boolean
                  reason:
                    type: string
                  scope:
                    enum:
                    - none
                    - sriov-pods
                    - all-pods
                    - reboot
                    type: string
                  since:
                    type: string
                  sparedResources:
                    description: >-
                      Pods that hold VFs only under these resource names, without the prefix, may
                      stay.
                    items:
                      type: string
                    type: array
                  token:
                    description: It is never used again.
                    type: string
                required:
                - reason
                - scope
                - since
                - token
                type: object
              observedGeneration:
                format: int64
                type: integer
              rebootNotRequired:
                description: >-
                  The token of the spec's order to reboot if that is required, once the agent has
                  found that it is not.
                type: string
              resourcePrefix:
                description: A pod holds VFs if it requests a resource with this prefix.
                type: string
              restored:
                description: When VFs were last made again after a boot.
                nullable: true
                type: string
              retry:
                type: string
              serial:
                description: Counts the reports, so that one that arrives late is refused.
                format: int64
                type: integer
              syncStatus:
                description: Absent while the spec has no revision.
                enum:
                - Succeeded
                - InProgress
                - Failed
                - null
                nullable: true
                type: string
              warnings:
                description: What is wrong, and does not stop the spec from being applied.
                items:
                  type: string
                type: array
            required:
            - observedGeneration
            type: object
        required:
        - spec
        title: NodeState
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenancepauses.nodeward.io
spec:
  group: nodeward.io
  names:
    categories:
    - nodeward
    kind: MaintenancePause
    plural: maintenancepauses
    singular: maintenancepause
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pools
      name: Pools
      type: string
    - jsonPath: .spec.holder
      name: Holder
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Pauses pools, so that no new maintenance begins in them. Delete it to resume.
        properties:
          spec:
            properties:
              holder:
                description: Who. `nodeward resume` leaves the pauses of others alone.
                maxLength: 253
                nullable: true
                type: string
              pools:
                description: >-
                  The names of the pools. With none, every pool is paused, including those that
                  are made later.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
              reason:
                description: Why, for whoever finds their drain waiting.
                maxLength: 1024
                nullable: true
                type: string
              until:
                description: When the pause ends by itself. By default, it lasts until it is deleted.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: MaintenancePause
        type: object
    served: true
    storage: true

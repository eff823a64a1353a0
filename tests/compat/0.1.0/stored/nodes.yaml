apiVersion: v1
kind: Node
metadata:
  annotations:
    nfd.node.kubernetes.io/feature-labels: example.com/approved,example.com/held,recent
    nodeward.io/drain-released: 2026-12-29T15:20:46Z 5c4484947232fa62-3
  creationTimestamp: "2026-12-29T15:20:19Z"
  labels:
    example.com/approved: "true"
    example.com/held: "true"
    feature.node.kubernetes.io/recent: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: backed-off
    kubernetes.io/os: linux
    pool: db
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          ".": {}
          "f:kubernetes.io/arch": {}
          "f:kubernetes.io/hostname": {}
          "f:kubernetes.io/os": {}
          "f:pool": {}
    manager: unknown
    operation: Update
    time: "2026-12-29T15:20:19Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:nfd.node.kubernetes.io/feature-labels": {}
          "f:nodeward.io/drain-released": {}
        "f:labels":
          "f:example.com/approved": {}
          "f:example.com/held": {}
          "f:feature.node.kubernetes.io/recent": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.0.0/24\"": {}
    manager: nodeward
    operation: Update
    time: "2026-12-29T15:20:46Z"
  name: backed-off
  resourceVersion: "518"
  uid: f1ecaeb4-cbba-4625-861e-9f4fd5fb8fa2
spec:
  podCIDR: 10.0.0.0/24
  podCIDRs:
  - 10.0.0.0/24
status:
  allocatable:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-29T15:20:23Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: claimed
    kubernetes.io/os: linux
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          ".": {}
          "f:kubernetes.io/arch": {}
          "f:kubernetes.io/hostname": {}
          "f:kubernetes.io/os": {}
    manager: unknown
    operation: Update
    time: "2026-12-29T15:20:23Z"
  name: claimed
  resourceVersion: "320"
  uid: 3e927704-de6b-4eda-8fd5-2b8d5d89227c
spec: {}
status:
  allocatable:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
    karpenter.sh/do-not-disrupt: "true"
    nfd.node.kubernetes.io/feature-labels: example.com/approved,example.com/held
    nodeward.io/drain-added: cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt
    nodeward.io/drain-slot: 5c4484947232fa62-2
  creationTimestamp: "2026-12-29T15:20:19Z"
  labels:
    example.com/approved: "true"
    example.com/held: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: drained
    kubernetes.io/os: linux
    pool: web
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          ".": {}
          "f:kubernetes.io/arch": {}
          "f:kubernetes.io/hostname": {}
          "f:kubernetes.io/os": {}
          "f:pool": {}
    manager: unknown
    operation: Update
    time: "2026-12-29T15:20:19Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nfd.node.kubernetes.io/feature-labels": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-slot": {}
        "f:labels":
          "f:example.com/approved": {}
          "f:example.com/held": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.1.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-29T15:20:24Z"
  name: drained
  resourceVersion: "396"
  uid: c5db9fbf-8af0-4756-bee3-abf0850b573f
spec:
  podCIDR: 10.0.1.0/24
  podCIDRs:
  - 10.0.1.0/24
  unschedulable: true
status:
  allocatable:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
    karpenter.sh/do-not-disrupt: "true"
    nfd.node.kubernetes.io/feature-labels: example.com/approved,example.com/held,recent
    nodeward.io/drain-added: cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt
    nodeward.io/drain-slot: 5c4484947232fa62-4
  creationTimestamp: "2026-12-29T15:20:19Z"
  labels:
    example.com/approved: "true"
    example.com/held: "true"
    feature.node.kubernetes.io/recent: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: evicting
    kubernetes.io/os: linux
    pool: web
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          ".": {}
          "f:kubernetes.io/arch": {}
          "f:kubernetes.io/hostname": {}
          "f:kubernetes.io/os": {}
          "f:pool": {}
    manager: unknown
    operation: Update
    time: "2026-12-29T15:20:19Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nfd.node.kubernetes.io/feature-labels": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-slot": {}
        "f:labels":
          "f:example.com/approved": {}
          "f:example.com/held": {}
          "f:feature.node.kubernetes.io/recent": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.2.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-29T15:20:24Z"
  name: evicting
  resourceVersion: "400"
  uid: f59c2dfe-7bbb-4e65-95c9-249e87534c64
spec:
  podCIDR: 10.0.2.0/24
  podCIDRs:
  - 10.0.2.0/24
  unschedulable: true
status:
  allocatable:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
    karpenter.sh/do-not-disrupt: "true"
    nodeward.io/drain-added: cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt
    nodeward.io/drain-slot: 5c4484947232fa62-1
  creationTimestamp: "2026-12-29T15:20:19Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: nic-a
    kubernetes.io/os: linux
    pool: nics
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          ".": {}
          "f:kubernetes.io/arch": {}
          "f:kubernetes.io/hostname": {}
          "f:kubernetes.io/os": {}
          "f:pool": {}
    manager: unknown
    operation: Update
    time: "2026-12-29T15:20:19Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-slot": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.3.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-29T15:20:24Z"
  name: nic-a
  resourceVersion: "376"
  uid: 2b96534a-543a-4464-86d3-a7e919047827
spec:
  podCIDR: 10.0.3.0/24
  podCIDRs:
  - 10.0.3.0/24
  unschedulable: true
status:
  allocatable:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: nic-b
    kubernetes.io/os: linux
    pool: nics
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:labels":
          ".": {}
          "f:kubernetes.io/arch": {}
          "f:kubernetes.io/hostname": {}
          "f:kubernetes.io/os": {}
          "f:pool": {}
    manager: unknown
    operation: Update
    time: "2026-12-29T15:20:21Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.4.0/24\"": {}
    manager: nodeward
    operation: Update
    time: "2026-12-29T15:20:23Z"
  name: nic-b
  resourceVersion: "304"
  uid: 1a757440-152d-4714-ba68-aa16c664d6dc
spec:
  podCIDR: 10.0.4.0/24
  podCIDRs:
  - 10.0.4.0/24
status:
  allocatable:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  capacity:
    cpu: "8"
    memory: 32Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: null
    reason: KubeletReady
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""

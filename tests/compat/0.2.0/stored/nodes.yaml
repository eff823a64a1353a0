apiVersion: v1
kind: Node
metadata:
  annotations:
    nfd.node.kubernetes.io/feature-labels: example.com/approved,example.com/held,recent
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.0.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
    nodeward.io/drain-released: 2026-12-31T16:15:42Z d5054724cef13604-4
  creationTimestamp: "2026-12-31T16:15:11Z"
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
    time: "2026-12-31T16:15:11Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:status":
        "f:conditions":
          "k:{\"type\":\"MaintenancePlanned\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
    manager: nodeward
    operation: Update
    subresource: status
    time: "2026-12-31T16:15:21Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:nfd.node.kubernetes.io/feature-labels": {}
          "f:nodeward.io/cidr-reason": {}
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
    time: "2026-12-31T16:15:42Z"
  name: backed-off
  resourceVersion: "623"
  uid: b5a43931-a3ba-4224-bf64-25699fa4d9cb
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
    lastTransitionTime: "2026-12-31T16:15:21Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: MaintenancePlanned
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
  creationTimestamp: "2026-12-31T16:15:14Z"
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
    time: "2026-12-31T16:15:14Z"
  name: claimed
  resourceVersion: "363"
  uid: 463710c7-31a1-4c0e-bbd8-fc49401d6df2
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
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.1.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
    nodeward.io/drain-added: >-
      cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt,remediation.medik8s.io/exclude-from-remediation
    nodeward.io/drain-grant: 2026-12-31T16:15:21Z web
    nodeward.io/drain-slot: d5054724cef13604-5
  creationTimestamp: "2026-12-31T16:15:11Z"
  labels:
    example.com/approved: "true"
    example.com/held: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: drained
    kubernetes.io/os: linux
    pool: web
    remediation.medik8s.io/exclude-from-remediation: "true"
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
    time: "2026-12-31T16:15:11Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nfd.node.kubernetes.io/feature-labels": {}
          "f:nodeward.io/cidr-reason": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-grant": {}
          "f:nodeward.io/drain-slot": {}
        "f:labels":
          "f:example.com/approved": {}
          "f:example.com/held": {}
          "f:remediation.medik8s.io/exclude-from-remediation": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.1.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-31T16:15:21Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:status":
        "f:conditions":
          "k:{\"type\":\"Drained\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
          "k:{\"type\":\"MaintenanceInProgress\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
    manager: nodeward
    operation: Update
    subresource: status
    time: "2026-12-31T16:15:22Z"
  name: drained
  resourceVersion: "570"
  uid: 8fdcb326-1ed4-4712-b342-a7641ef03197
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
    lastTransitionTime: "2026-12-31T16:15:22Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: Drained
  - lastHeartbeatTime: null
    lastTransitionTime: "2026-12-31T16:15:22Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: MaintenanceInProgress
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
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.2.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
    nodeward.io/drain-added: >-
      cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt,remediation.medik8s.io/exclude-from-remediation
    nodeward.io/drain-grant: 2026-12-31T16:15:21Z web
    nodeward.io/drain-slot: d5054724cef13604-6
  creationTimestamp: "2026-12-31T16:15:11Z"
  labels:
    example.com/approved: "true"
    example.com/held: "true"
    feature.node.kubernetes.io/recent: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: evicting
    kubernetes.io/os: linux
    pool: web
    remediation.medik8s.io/exclude-from-remediation: "true"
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
    time: "2026-12-31T16:15:11Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nfd.node.kubernetes.io/feature-labels": {}
          "f:nodeward.io/cidr-reason": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-grant": {}
          "f:nodeward.io/drain-slot": {}
        "f:labels":
          "f:example.com/approved": {}
          "f:example.com/held": {}
          "f:feature.node.kubernetes.io/recent": {}
          "f:remediation.medik8s.io/exclude-from-remediation": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.2.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-31T16:15:21Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:status":
        "f:conditions":
          "k:{\"type\":\"DrainInProgress\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
          "k:{\"type\":\"MaintenancePlanned\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
    manager: nodeward
    operation: Update
    subresource: status
    time: "2026-12-31T16:15:21Z"
  name: evicting
  resourceVersion: "559"
  uid: c01a314c-e3ca-4af7-9862-d61110ebbe75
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
    lastTransitionTime: "2026-12-31T16:15:21Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: MaintenancePlanned
  - lastHeartbeatTime: null
    lastTransitionTime: "2026-12-31T16:15:21Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: DrainInProgress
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
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.3.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
    nodeward.io/drain-added: >-
      cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt,remediation.medik8s.io/exclude-from-remediation
    nodeward.io/drain-grant: 2026-12-31T16:15:18Z nics
    nodeward.io/drain-slot: d5054724cef13604-1
  creationTimestamp: "2026-12-31T16:15:11Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: nic-a
    kubernetes.io/os: linux
    pool: nics
    remediation.medik8s.io/exclude-from-remediation: "true"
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
    time: "2026-12-31T16:15:11Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nodeward.io/cidr-reason": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-grant": {}
          "f:nodeward.io/drain-slot": {}
        "f:labels":
          "f:remediation.medik8s.io/exclude-from-remediation": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.3.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-31T16:15:18Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:status":
        "f:conditions":
          "k:{\"type\":\"Drained\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
          "k:{\"type\":\"MaintenanceInProgress\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
    manager: nodeward
    operation: Update
    subresource: status
    time: "2026-12-31T16:15:18Z"
  name: nic-a
  resourceVersion: "436"
  uid: 14d234cc-95c6-4c6d-ab31-d8c92cf57dbf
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
    lastTransitionTime: "2026-12-31T16:15:18Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: Drained
  - lastHeartbeatTime: null
    lastTransitionTime: "2026-12-31T16:15:18Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: MaintenanceInProgress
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
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.4.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
  creationTimestamp: "2026-12-31T16:15:11Z"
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
    time: "2026-12-31T16:15:11Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:nodeward.io/cidr-reason": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.4.0/24\"": {}
    manager: nodeward
    operation: Update
    time: "2026-12-31T16:15:14Z"
  name: nic-b
  resourceVersion: "337"
  uid: f11c570b-e7b3-4066-9c1c-c3ea1da24cff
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
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.7.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
    nodeward.io/drain-released: 2026-12-31T16:15:20Z d5054724cef13604-2
  creationTimestamp: "2026-12-31T16:15:18Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: patched
    kubernetes.io/os: linux
    pool: runs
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
    time: "2026-12-31T16:15:18Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:nodeward.io/cidr-reason": {}
          "f:nodeward.io/drain-released": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.7.0/24\"": {}
    manager: nodeward
    operation: Update
    time: "2026-12-31T16:15:20Z"
  name: patched
  resourceVersion: "505"
  uid: 6354790e-78fe-4187-9a74-403a8523378c
spec:
  podCIDR: 10.0.7.0/24
  podCIDRs:
  - 10.0.7.0/24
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
    nodeward.io/cidr-reason: "{\"cidrs\":[\"10.0.8.0/24\"],\"policy\":\"mine\",\"reason\":\"it is the default range; sized for 110 pods\",\"version\":\"sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99\"}"
    nodeward.io/drain-added: >-
      cluster-autoscaler.kubernetes.io/scale-down-disabled,karpenter.sh/do-not-disrupt,remediation.medik8s.io/exclude-from-remediation
    nodeward.io/drain-grant: 2026-12-31T16:15:20Z runs
    nodeward.io/drain-slot: d5054724cef13604-3
  creationTimestamp: "2026-12-31T16:15:18Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: patching
    kubernetes.io/os: linux
    pool: runs
    remediation.medik8s.io/exclude-from-remediation: "true"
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
    time: "2026-12-31T16:15:18Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:metadata":
        "f:annotations":
          ".": {}
          "f:cluster-autoscaler.kubernetes.io/scale-down-disabled": {}
          "f:karpenter.sh/do-not-disrupt": {}
          "f:nodeward.io/cidr-reason": {}
          "f:nodeward.io/drain-added": {}
          "f:nodeward.io/drain-grant": {}
          "f:nodeward.io/drain-slot": {}
        "f:labels":
          "f:remediation.medik8s.io/exclude-from-remediation": {}
      "f:spec":
        "f:podCIDR": {}
        "f:podCIDRs":
          ".": {}
          "v:\"10.0.8.0/24\"": {}
        "f:unschedulable": {}
    manager: nodeward
    operation: Update
    time: "2026-12-31T16:15:20Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      "f:status":
        "f:conditions":
          "k:{\"type\":\"Drained\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
          "k:{\"type\":\"MaintenanceInProgress\"}":
            ".": {}
            "f:lastHeartbeatTime": {}
            "f:lastTransitionTime": {}
            "f:message": {}
            "f:reason": {}
            "f:status": {}
            "f:type": {}
    manager: nodeward
    operation: Update
    subresource: status
    time: "2026-12-31T16:15:20Z"
  name: patching
  resourceVersion: "518"
  uid: 8abb4ad1-19b5-45ec-8e06-5e36278457eb
spec:
  podCIDR: 10.0.8.0/24
  podCIDRs:
  - 10.0.8.0/24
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
    lastTransitionTime: "2026-12-31T16:15:20Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: Drained
  - lastHeartbeatTime: null
    lastTransitionTime: "2026-12-31T16:15:20Z"
    message: See `nodeward explain`.
    reason: NodewardDrain
    status: "True"
    type: MaintenanceInProgress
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

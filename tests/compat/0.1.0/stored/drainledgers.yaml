apiVersion: nodeward.io/v1alpha1
kind: DrainLedger
metadata:
  creationTimestamp: "2026-12-29T15:20:22Z"
  generation: 11
  name: cluster
  resourceVersion: "519"
  uid: e913e25e-fc37-4882-a610-856afeb54f73
spec:
  backoffs:
  - attempts:
    - ended: "2026-12-29T15:20:46Z"
      reason: pod default/on-backed-off is held by PodDisruptionBudget stuck
      started: "2026-12-29T15:20:24Z"
    node: backed-off
    uid: f1ecaeb4-cbba-4625-861e-9f4fd5fb8fa2
    until: "2026-12-29T15:21:06Z"
  confirmations: 4
  epoch: 1
  holder: controller_0123456789abcdef
  slots:
  - answered:
    - scope: sriov-pods
      token: 24c4e8523842e3d0a814bd4b9891405c
    charged: true
    granted: "2026-12-29T15:20:24Z"
    hasDrained: true
    id: 5c4484947232fa62-1
    node: nic-a
    phase: Drained
    pool: nics
    since: "2026-12-29T15:20:24Z"
    uid: 2b96534a-543a-4464-86d3-a7e919047827
  - answered:
    - scope: all-pods
      token: 8bb87d5d-23d1-4baa-ab0b-8584b67a5d59
    charged: true
    granted: "2026-12-29T15:20:24Z"
    hasDrained: true
    id: 5c4484947232fa62-2
    node: drained
    phase: Drained
    pool: web
    since: "2026-12-29T15:20:25Z"
    uid: c5db9fbf-8af0-4756-bee3-abf0850b573f
  - charged: true
    granted: "2026-12-29T15:20:24Z"
    hasDrained: false
    id: 5c4484947232fa62-4
    node: evicting
    phase: Evicting
    pool: web
    since: "2026-12-29T15:20:25Z"
    uid: f59c2dfe-7bbb-4e65-95c9-249e87534c64

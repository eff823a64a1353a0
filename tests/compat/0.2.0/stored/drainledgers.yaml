apiVersion: nodeward.io/v1alpha1
kind: DrainLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:13Z"
  generation: 29
  name: cluster
  resourceVersion: "627"
  uid: d2515cc4-4cc6-4bb7-be9a-7d9e4f249bfb
spec:
  backoffs:
  - attempts:
    - ended: "2026-12-31T16:15:42Z"
      reason: pod default/on-backed-off is held by PodDisruptionBudget stuck
      started: "2026-12-31T16:15:21Z"
    node: backed-off
    tokens:
    - ae8a34d7-60ca-485a-926c-f758bb65ebe3
    uid: b5a43931-a3ba-4224-bf64-25699fa4d9cb
    until: "2026-12-31T16:16:02Z"
  confirmations: 7
  epoch: 1
  holder: controller_0123456789abcdef
  members:
  - nodes:
    - backed-off
    pool: db
  - nodes:
    - nic-a
    pool: nics
  - nodes:
    - patching
    pool: runs
  - nodes:
    - drained
    - evicting
    pool: web
  selectors:
  - pool: db
    selector: pool=db
  - pool: nics
    selector: pool=nics
  - pool: runs
    selector: pool=runs
  - pool: web
    selector: pool=web
  slots:
  - acknowledged: true
    answered:
    - scope: sriov-pods
      token: 18c7777ff9f534e1f16648083fdb0da6
    charged: true
    granted: "2026-12-31T16:15:18Z"
    hasDrained: true
    hasNeed: true
    id: d5054724cef13604-1
    node: nic-a
    phase: Drained
    pool: nics
    settleSeconds: 0
    since: "2026-12-31T16:15:18Z"
    timeoutSeconds: 600
    trip:
      askers:
      - failure: null
        reason: "PF eth0 (0000:01:00.0): remove its VFs, make 4 VFs"
        requestor: agent
        token: 18c7777ff9f534e1f16648083fdb0da6
      cordoned: 1798733718
      drained: 1798733718
      evicted:
        count: 0
        names: []
      id: d5054724cef13604-1
    uid: 14d234cc-95c6-4c6d-ab31-d8c92cf57dbf
  - answered:
    - scope: all-pods
      token: dcf6ccc117de1712-1
    charged: true
    granted: "2026-12-31T16:15:20Z"
    hasDrained: true
    hasRun: true
    id: d5054724cef13604-3
    node: patching
    phase: Drained
    pool: runs
    settleSeconds: 0
    since: "2026-12-31T16:15:20Z"
    suspended: true
    timeoutSeconds: 600
    trip:
      askers:
      - failure: null
        reason: MaintenanceRun patch
        requestor: run/patch
        token: dcf6ccc117de1712-1
      cordoned: 1798733720
      drained: 1798733720
      evicted:
        count: 0
        names: []
      id: d5054724cef13604-3
    uid: 8abb4ad1-19b5-45ec-8e06-5e36278457eb
  - answered:
    - scope: all-pods
      token: 08607411-4f94-465c-98c5-d627fc3f678e
    charged: true
    granted: "2026-12-31T16:15:21Z"
    hasDrained: true
    id: d5054724cef13604-5
    node: drained
    phase: Drained
    pool: web
    requestedAt: "2026-12-31T16:15:22Z"
    settleSeconds: 0
    since: "2026-12-31T16:15:22Z"
    timeoutSeconds: 3600
    trip:
      askers:
      - failure: null
        reason: ""
        requestor: drained
        token: 08607411-4f94-465c-98c5-d627fc3f678e
      cordoned: 1798733721
      drained: 1798733722
      evicted:
        count: 0
        names: []
      id: d5054724cef13604-5
    uid: 8fdcb326-1ed4-4712-b342-a7641ef03197
  - charged: true
    evictedOnce: []
    granted: "2026-12-31T16:15:21Z"
    hasDrained: false
    id: d5054724cef13604-6
    node: evicting
    phase: Evicting
    pool: web
    requestedAt: "2026-12-31T16:15:21Z"
    settleSeconds: 0
    since: "2026-12-31T16:15:21Z"
    timeoutSeconds: 3600
    trip:
      askers:
      - failure: null
        reason: ""
        requestor: evicting
        token: ec595bbe-91c8-4aae-8c27-418f2c1ba8fc
      cordoned: 1798733721
      evicted:
        count: 0
        names: []
      evicting:
        count: 1
        names:
        - default/on-evicting
      id: d5054724cef13604-6
    uid: c01a314c-e3ca-4af7-9862-d61110ebbe75

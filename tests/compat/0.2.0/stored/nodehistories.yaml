apiVersion: nodeward.io/v1alpha1
kind: NodeHistory
metadata:
  creationTimestamp: "2026-12-31T16:15:42Z"
  generation: 1
  name: backed-off
  resourceVersion: "626"
  uid: c2445801-6ca2-46ef-a6b8-5a39b444e993
spec:
  trips:
  - askedBy:
    - reason: ""
      requestor: backed-off
    began: "2026-12-31T16:15:21Z"
    ended: "2026-12-31T16:15:42Z"
    evicted: []
    evictedCount: 0
    id: d5054724cef13604-4
    message: pod default/on-backed-off is held by PodDisruptionBudget stuck
    outcome: Yielded
    pool: db
---
apiVersion: nodeward.io/v1alpha1
kind: NodeHistory
metadata:
  creationTimestamp: "2026-12-31T16:15:20Z"
  generation: 1
  name: patched
  resourceVersion: "507"
  uid: 494eb708-29e4-44de-a384-af8cdafa8e68
spec:
  trips:
  - askedBy:
    - reason: MaintenanceRun patch
      requestor: run/patch
    began: "2026-12-31T16:15:19Z"
    drained: "2026-12-31T16:15:19Z"
    ended: "2026-12-31T16:15:20Z"
    evicted: []
    evictedCount: 0
    id: d5054724cef13604-2
    outcome: Returned
    pool: runs

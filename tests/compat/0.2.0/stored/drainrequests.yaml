apiVersion: nodeward.io/v1alpha1
kind: DrainRequest
metadata:
  creationTimestamp: "2026-12-31T16:15:21Z"
  generation: 1
  name: backed-off
  resourceVersion: "618"
  uid: ae8a34d7-60ca-485a-926c-f758bb65ebe3
spec:
  nodeName: backed-off
  urgent: false
status:
  conditions:
  - lastTransitionTime: "2026-12-31T16:15:21Z"
    message: >-
      it gave up its turn, since pod default/on-backed-off is held by
      PodDisruptionBudget stuck; it may try again at 2026-12-31T16:16:02Z, or after `nodeward retry`
    observedGeneration: 1
    reason: BackingOff
    status: "False"
    type: Drained
  - lastTransitionTime: "2026-12-31T16:15:21Z"
    message: >-
      it gave up its turn, since pod default/on-backed-off is held by
      PodDisruptionBudget stuck; it may try again at 2026-12-31T16:16:02Z, or after `nodeward retry`
    observedGeneration: 1
    reason: BackingOff
    status: "False"
    type: Ready
  observedGeneration: 1
  phase: Pending
  pool: db
---
apiVersion: nodeward.io/v1alpha1
kind: DrainRequest
metadata:
  creationTimestamp: "2026-12-31T16:15:21Z"
  generation: 1
  name: drained
  resourceVersion: "571"
  uid: 08607411-4f94-465c-98c5-d627fc3f678e
spec:
  nodeName: drained
  urgent: false
status:
  conditions:
  - lastTransitionTime: "2026-12-31T16:15:22Z"
    message: delete this request to give the node back
    observedGeneration: 1
    reason: Drained
    status: "True"
    type: Drained
  - lastTransitionTime: "2026-12-31T16:15:22Z"
    message: delete this request to give the node back
    observedGeneration: 1
    reason: Drained
    status: "True"
    type: Ready
  observedGeneration: 1
  phase: Drained
  pool: web
---
apiVersion: nodeward.io/v1alpha1
kind: DrainRequest
metadata:
  creationTimestamp: "2026-12-31T16:15:21Z"
  generation: 1
  name: evicting
  resourceVersion: "564"
  uid: ec595bbe-91c8-4aae-8c27-418f2c1ba8fc
spec:
  nodeName: evicting
  urgent: false
status:
  conditions:
  - lastTransitionTime: "2026-12-31T16:15:21Z"
    message: pod default/on-evicting is held by PodDisruptionBudget stuck
    observedGeneration: 1
    reason: Blocked
    status: "False"
    type: Drained
  - lastTransitionTime: "2026-12-31T16:15:21Z"
    message: pod default/on-evicting is held by PodDisruptionBudget stuck
    observedGeneration: 1
    reason: Blocked
    status: "False"
    type: Ready
  observedGeneration: 1
  phase: Draining
  pool: web

apiVersion: nodeward.io/v1alpha1
kind: DrainRequest
metadata:
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 1
  name: backed-off
  resourceVersion: "520"
  uid: 7ffa4599-32d0-4bcc-a17d-ec621898b197
spec:
  nodeName: backed-off
  urgent: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: >-
      it gave up its turn, since pod default/on-backed-off is held by
      PodDisruptionBudget stuck; it may try again at 2026-12-29T15:21:06Z, or after `nodeward retry`
    observedGeneration: 1
    reason: BackingOff
    status: "False"
    type: Drained
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: >-
      it gave up its turn, since pod default/on-backed-off is held by
      PodDisruptionBudget stuck; it may try again at 2026-12-29T15:21:06Z, or after `nodeward retry`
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
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 1
  name: drained
  resourceVersion: "410"
  uid: 8bb87d5d-23d1-4baa-ab0b-8584b67a5d59
spec:
  nodeName: drained
  urgent: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:25Z"
    message: delete this request to give the node back
    observedGeneration: 1
    reason: Drained
    status: "True"
    type: Drained
  - lastTransitionTime: "2026-12-29T15:20:25Z"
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
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 1
  name: evicting
  resourceVersion: "409"
  uid: c5b9e29f-8714-4cc5-814d-23b0bdcb0e12
spec:
  nodeName: evicting
  urgent: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: pod default/on-evicting is held by PodDisruptionBudget stuck
    observedGeneration: 1
    reason: Blocked
    status: "False"
    type: Drained
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: pod default/on-evicting is held by PodDisruptionBudget stuck
    observedGeneration: 1
    reason: Blocked
    status: "False"
    type: Ready
  observedGeneration: 1
  phase: Draining
  pool: web

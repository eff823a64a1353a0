apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 1
  name: db
  resourceVersion: "523"
  uid: 4f1aa8ec-367f-4edd-8673-27e0ffaf1eed
spec:
  drain:
    deleteEmptyDirData: true
    force: true
    settle: 0s
    skipEviction: false
    taintWaiting: false
    timeout: 20s
  maxParallel: 1
  nodeSelector:
    matchLabels:
      pool: db
  paused: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: 1 node asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-29T15:20:46Z"
    message: "node backed-off: it gave up its turn, since pod default/on-backed-off is held by PodDisruptionBudget stuck; it may try again at 2026-12-29T15:21:06Z, or after `nodeward retry`"
    observedGeneration: 1
    reason: DrainBlocked
    status: "True"
    type: Degraded
  nodes:
    holding: 0
    maxParallel: 1
    maxUnavailable: 1
    total: 1
    unavailable: 0
    waiting: 1
  observedGeneration: 1
  paused: false
  slots: []
  waiting:
  - message: >-
      it gave up its turn, since pod default/on-backed-off is held by
      PodDisruptionBudget stuck; it may try again at 2026-12-29T15:21:06Z, or after `nodeward retry`
    node: backed-off
    reason: BackingOff
---
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 1
  name: nics
  resourceVersion: "383"
  uid: ee3de843-a683-4168-b994-922dfb82c6a1
spec:
  drain:
    deleteEmptyDirData: true
    force: false
    settle: 0s
    skipEviction: false
    taintWaiting: false
    timeout: 10m
  maxParallel: 1
  nodeSelector:
    matchLabels:
      pool: nics
  paused: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: 1 node asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Degraded
  nodes:
    holding: 1
    maxParallel: 1
    maxUnavailable: 1
    total: 2
    unavailable: 1
    waiting: 0
  observedGeneration: 1
  paused: false
  rollout:
    current: sriov-7ba7e9184d2c10b1
    message: node nic-a tries the new configuration first
    nodes:
      failed: 0
      total: 2
      updated: 0
      updating: 1
      waiting: 1
    phase: Proving
    target: sriov-dcdd39efa9f65d87
  slots:
  - blockers: []
    heldSince: "2026-12-29T15:20:24Z"
    message: "it is cordoned until its agent has dealt with PF eth0 (0000:01:00.0): remove its VFs, make 4 VFs"
    node: nic-a
    phase: Drained
    phaseSince: "2026-12-29T15:20:24Z"
    podCount: 0
    reason: Drained
  waiting: []
---
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 1
  name: web
  resourceVersion: "413"
  uid: 2f08a9d5-8774-4392-af4e-df83f4f84a1f
spec:
  drain:
    deleteEmptyDirData: true
    force: true
    settle: 0s
    skipEviction: false
    taintWaiting: false
    timeout: 1h
  maxParallel: 2
  nodeSelector:
    matchLabels:
      pool: web
  paused: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: 2 nodes asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Degraded
  nodes:
    holding: 2
    maxParallel: 2
    maxUnavailable: 2
    total: 2
    unavailable: 2
    waiting: 0
  observedGeneration: 1
  paused: false
  slots:
  - blockers: []
    heldSince: "2026-12-29T15:20:24Z"
    message: it is cordoned, and stays so until every request for it is deleted
    node: drained
    phase: Drained
    phaseSince: "2026-12-29T15:20:25Z"
    podCount: 0
    reason: Drained
  - blockers:
    - disruptionBudgets:
      - stuck
      message: pod default/on-evicting is held by PodDisruptionBudget stuck
      pod: default/on-evicting
      reason: DisruptionBudget
    heldSince: "2026-12-29T15:20:24Z"
    message: pod default/on-evicting is held by PodDisruptionBudget stuck
    node: evicting
    phase: Evicting
    phaseSince: "2026-12-29T15:20:25Z"
    podCount: 1
    reason: Blocked
  waiting: []

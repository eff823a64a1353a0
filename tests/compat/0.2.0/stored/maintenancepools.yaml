apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-31T16:15:11Z"
  generation: 1
  name: db
  resourceVersion: "624"
  uid: d0e714bf-bac8-4ff3-95d8-057c76237dec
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
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T16:15:21Z"
    message: 1 node asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T16:15:42Z"
    message: "node backed-off: it gave up its turn, since pod default/on-backed-off is held by PodDisruptionBudget stuck; it may try again at 2026-12-31T16:16:02Z, or after `nodeward retry`"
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
      PodDisruptionBudget stuck; it may try again at 2026-12-31T16:16:02Z, or after `nodeward retry`
    node: backed-off
    reason: BackingOff
---
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-31T16:15:11Z"
  generation: 1
  name: nics
  resourceVersion: "440"
  uid: 6322a4a1-4539-44ef-a2a3-e12b29ed5f0e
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
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T16:15:18Z"
    message: 1 node asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T16:15:14Z"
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
    heldSince: "2026-12-31T16:15:18Z"
    message: "it is cordoned until its agent has dealt with PF eth0 (0000:01:00.0): remove its VFs, make 4 VFs"
    node: nic-a
    phase: Drained
    phaseSince: "2026-12-31T16:15:18Z"
    podCount: 0
    reason: Drained
  waiting: []
---
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-31T16:15:19Z"
  generation: 1
  name: runs
  resourceVersion: "537"
  uid: 55bb0941-8fd3-41c2-ad25-20c155e19377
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
      pool: runs
  paused: false
status:
  conditions:
  - lastTransitionTime: "2026-12-31T16:15:19Z"
    message: "the pool is paused: no reason was given (until resumed, MaintenancePause freeze)"
    observedGeneration: 1
    reason: Paused
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T16:15:19Z"
    message: 1 node asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T16:15:19Z"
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
  paused: true
  pauses:
  - name: freeze
    pool: runs
    source: MaintenancePause
  slots:
  - blockers: []
    heldSince: "2026-12-31T16:15:20Z"
    message: it is cordoned for run/patch (MaintenanceRun patch)
    node: patching
    phase: Drained
    phaseSince: "2026-12-31T16:15:20Z"
    podCount: 0
    reason: Drained
  waiting: []
---
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
metadata:
  creationTimestamp: "2026-12-31T16:15:11Z"
  generation: 1
  name: web
  resourceVersion: "573"
  uid: f9539789-9277-4b70-9b5e-a3ee79b424dc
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
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T16:15:21Z"
    message: 2 nodes asked for or out
    observedGeneration: 1
    reason: Draining
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-31T16:15:14Z"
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
    heldSince: "2026-12-31T16:15:21Z"
    message: it is cordoned, and stays so until every request for it is deleted
    node: drained
    phase: Drained
    phaseSince: "2026-12-31T16:15:22Z"
    podCount: 0
    reason: Drained
  - blockers:
    - disruptionBudgets:
      - stuck
      message: pod default/on-evicting is held by PodDisruptionBudget stuck
      pod: default/on-evicting
      reason: DisruptionBudget
    heldSince: "2026-12-31T16:15:21Z"
    message: pod default/on-evicting is held by PodDisruptionBudget stuck
    node: evicting
    phase: Evicting
    phaseSince: "2026-12-31T16:15:21Z"
    podCount: 1
    reason: Blocked
  waiting: []

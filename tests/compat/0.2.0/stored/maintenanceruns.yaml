apiVersion: nodeward.io/v1alpha1
kind: MaintenanceRun
metadata:
  creationTimestamp: "2026-12-31T16:15:19Z"
  generation: 1
  name: patch
  resourceVersion: "530"
  uid: 9536f6d0-8f3a-41fc-b03a-2cd94a5e8ad7
spec:
  maxFailures: 0
  nodeSelector:
    matchLabels:
      pool: runs
  suspend: false
  work:
    spec:
      containers:
      - image: example.com/patch
        name: main
status:
  active:
  - message: it waits for pod patch-work-62b40a314526a0ae to end
    node: patching
    since: "2026-12-31T16:15:20Z"
    stage: Working
  attempts: 2
  conditions:
  - lastTransitionTime: "2026-12-31T16:15:19Z"
    message: its nodes are being worked on
    observedGeneration: 1
    reason: Working
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T16:15:19Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Degraded
  nodes:
    active: 1
    failed: 0
    skipped: 0
    succeeded: 1
    total: 2
    waiting: 0
  observedGeneration: 1
  phase: Running

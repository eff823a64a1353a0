# The node has its slot and is cordoned. Its job gets the rest of its hour.
kind: Case
now: 2026-01-01T12:00:00Z
---
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 2}
---
kind: Node
metadata:
  name: a
  uid: uid-a
  annotations: {nodeward.io/drain-slot: slot-1}
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: DrainRequest
metadata: {name: a}
spec: {nodeName: a, reason: firmware}
---
kind: Pod
metadata:
  name: young
  namespace: shop
  ownerReferences: [{kind: Job, name: young, controller: true}]
spec: {nodeName: a}
status: {phase: Running, startTime: "2026-01-01T11:50:00Z"}
---
kind: DrainLedger
metadata: {name: cluster}
spec:
  epoch: 1
  holder: nodeward
  slots:
    - id: slot-1
      node: a
      uid: uid-a
      pool: workers
      granted: "2026-01-01T11:59:00Z"
      phase: Cordoned
      since: "2026-01-01T11:59:00Z"
      charged: true
      hasDrained: false
---
kind: Expected
answers:
  pool workers:
    - a lets its pods finish (young jobs are running, until 2026-01-01T12:50:00Z)

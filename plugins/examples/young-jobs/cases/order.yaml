# A node whose job is young goes after the others.
kind: Case
now: 2026-01-01T12:00:00Z
---
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 2}
---
kind: Node
metadata: {name: a}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: b}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: c}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Pod
metadata:
  name: young
  namespace: shop
  ownerReferences: [{kind: Job, name: young, controller: true}]
spec: {nodeName: a}
status: {phase: Running, startTime: "2026-01-01T11:50:00Z"}
---
kind: Pod
metadata:
  name: old
  namespace: shop
  ownerReferences: [{kind: Job, name: old, controller: true}]
spec: {nodeName: b}
status: {phase: Running, startTime: "2026-01-01T09:00:00Z"}
---
kind: Expected
answers:
  pool workers:
    - b goes as number 1 (no job holds it)
    - c goes as number 2 (no job holds it)
    - a goes as number 3 (young jobs will finish first)

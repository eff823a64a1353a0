# No object is no good news.
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 2}
---
kind: Node
metadata: {name: a}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Expected
answers:
  pool workers:
    - a waits (no ceph object was found)

# A node of r2 is NotReady, so r1 must not lose one too.
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 2}
---
kind: Node
metadata: {name: a, labels: {topology.kubernetes.io/rack: r1}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: b, labels: {topology.kubernetes.io/rack: r2}}
---
kind: DrainRequest
metadata: {name: a}
spec: {nodeName: a, reason: firmware}
---
kind: Expected
answers:
  pool workers:
    - a waits (rack r2 goes first)

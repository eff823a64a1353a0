# Every node is asked for. Both of the first rack go before any of the second.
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
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: c, labels: {topology.kubernetes.io/rack: r1}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Expected
answers:
  pool workers:
    - a goes as number 1 (it is the turn of rack r1)
    - b waits (rack r1 goes first)
    - c goes as number 2 (it is the turn of rack r1)

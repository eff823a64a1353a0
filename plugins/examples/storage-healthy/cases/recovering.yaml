# The storage has yet to recover from the last drain.
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 2}
---
kind: Node
metadata: {name: a}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: main, namespace: rook-ceph}
status: {ceph: {health: HEALTH_WARN}}
---
kind: Expected
answers:
  pool workers:
    - a waits (main reports HEALTH_WARN)

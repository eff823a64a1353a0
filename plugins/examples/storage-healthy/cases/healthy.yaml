# The storage is healthy.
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
status: {ceph: {health: HEALTH_OK}}
---
kind: Expected
answers:
  pool workers:
    - a goes as number 1 (storage is healthy)

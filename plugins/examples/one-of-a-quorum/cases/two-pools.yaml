# The third member runs on a node outside the pool.
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {matchLabels: {role: worker}}, maxParallel: 2}
---
kind: Node
metadata: {name: a, labels: {role: worker}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Pod
metadata:
  name: etcd-0
  namespace: db
  labels: {example.com/quorum: etcd}
  ownerReferences: [{kind: StatefulSet, name: etcd, controller: true}]
spec: {nodeName: a}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: b, labels: {role: worker}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Pod
metadata:
  name: etcd-1
  namespace: db
  labels: {example.com/quorum: etcd}
  ownerReferences: [{kind: StatefulSet, name: etcd, controller: true}]
spec: {nodeName: b}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: c, labels: {role: storage}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Pod
metadata:
  name: etcd-2
  namespace: db
  labels: {example.com/quorum: etcd}
  ownerReferences: [{kind: StatefulSet, name: etcd, controller: true}]
spec: {nodeName: c}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
kind: Expected
answers:
  pool workers:
    - a goes as number 1 (no quorum would lack two members)
    - b waits (quorum db/etcd would lack two members)

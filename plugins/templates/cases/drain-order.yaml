# A case is Kubernetes objects, and last what the policy is expected to answer.
# `nodeward plugin test --update` writes that part. With no DrainRequest, every node is asked for.
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 2}
---
kind: Node
metadata: {name: busy}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: empty}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: held, labels: {example.com/do-not-drain: "true"}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Pod
metadata:
  name: web
  namespace: shop
  ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]
spec: {nodeName: busy}
status: {phase: Running}
---
kind: Expected
answers:
  pool workers:
    - held waits (it has the label example.com/do-not-drain)
    - "empty goes as number 1 (pods to evict: 0)"
    - "busy goes as number 2 (pods to evict: 1)"

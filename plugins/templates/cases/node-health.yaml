# A case is Kubernetes objects, and last what the policy is expected to answer.
# `nodeward plugin test --update` writes that part.
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}}
---
kind: Node
metadata: {name: broken}
status: {conditions: [{type: KernelDeadlock, status: "True", reason: TaskHung}]}
---
kind: Node
metadata: {name: well}
status: {conditions: [{type: KernelDeadlock, status: "False"}]}
---
kind: Expected
answers:
  node broken:
    - "unfit (KernelDeadlock: TaskHung)"
  node well: []

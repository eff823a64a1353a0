# A case is Kubernetes objects, and last what the policy is expected to answer.
# `nodeward plugin test --update` writes that part.
kind: Node
metadata: {name: big}
status: {capacity: {cpu: 64}}
---
kind: Node
metadata: {name: little}
status: {capacity: {cpu: 4}}
---
kind: Node
metadata: {name: starting}
---
kind: Expected
answers:
  node big:
    - label example.com/size=large (it has 64 CPUs)
  node little:
    - label example.com/size=small (it has 4 CPUs)
  node starting:
    - "partial: the node reports no CPUs yet"

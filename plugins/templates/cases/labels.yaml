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

# A case is Kubernetes objects, and last what the policy is expected to answer.
# `nodeward plugin test --update` writes that part.
kind: Node
metadata: {name: worker-1}
---
kind: ClusterCIDR
metadata: {name: small}
spec: {ipv4: 10.1.0.0/22, perNodeHostBits: 8}
---
kind: ClusterCIDR
metadata: {name: large}
spec: {ipv4: 10.2.0.0/16, perNodeHostBits: 8}
---
kind: Expected
answers:
  node worker-1:
    - gets 10.2.0.0/24 from large (256 blocks are free)

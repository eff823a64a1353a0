# A zone with no range may use one that has no zone.
kind: Case
settings: {fallback: true}
---
kind: Node
metadata: {name: east-1, labels: {topology.kubernetes.io/zone: east}}
---
kind: Node
metadata: {name: north-1, labels: {topology.kubernetes.io/zone: north}}
---
kind: Node
metadata: {name: new}
---
kind: ClusterCIDR
metadata: {name: east, labels: {topology.kubernetes.io/zone: east}}
spec: {ipv4: 10.1.0.0/16, perNodeHostBits: 8}
---
kind: ClusterCIDR
metadata: {name: shared}
spec: {ipv4: 10.9.0.0/16, perNodeHostBits: 8}
---
kind: Expected
answers:
  node east-1:
    - gets 10.1.0.0/24 from east (it is in zone east)
  node new:
    - waits (the node has no label topology.kubernetes.io/zone yet)
  node north-1:
    - gets 10.9.0.0/24 from shared (it has no zone)

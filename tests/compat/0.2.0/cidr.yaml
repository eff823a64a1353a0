kind: Case
policy: probe
only: a
now: 2026-01-01T12:00:00Z
reads: [{name: things, apiVersion: v1, resource: configmaps, namespace: default}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: thing, namespace: default, labels: {probe/warn: ""}}
---
kind: Node
metadata:
  name: a
  uid: uid-a
  creationTimestamp: "2025-06-01T00:00:00Z"
  labels: {rack: r1}
  annotations: {note: first}
spec:
  providerID: metal://a
  taints: [{key: example.com/slow, value: disk, effect: PreferNoSchedule}]
status:
  capacity: {cpu: 8}
  conditions: [{type: Ready, status: "True"}]
---
kind: Node
metadata: {name: b, uid: uid-b, labels: {rack: r1}}
spec: {podCIDRs: [10.1.0.0/24, "fd00::/120"]}
---
kind: ClusterCIDR
metadata: {name: main, labels: {tier: fast}}
spec:
  ipv4: 10.1.0.0/16
  ipv6: fd00::/112
  perNodeHostBits: 8
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: Exists}]}]}
---
kind: Expected
answers:
  "load":
    - "warning: a thing asks for a warning"
  node a:
    - "gets 10.1.1.0/24, fd00::100/120 from main (it is the first of 1 #1711e202)"
    - "note: probe reads 1 things #916550b7"
    - "note: node a: 1 labels, 1 taints, 8 CPUs #4775a5ca"
    - "note: its rack holds 2 CIDRs #d33af5eb"
    - "note: 10.1.0.0/16: 255 free /24, first 10.1.1.0/24 #5d234b0d"
    - "note: fd00::/112: 255 free /120, first fd00::100/120 #58fff2dc"

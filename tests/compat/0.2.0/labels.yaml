kind: Case
policy: probe
labelFlags: {enableTaints: true}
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
kind: NodeFeature
metadata:
  name: a
  namespace: nodeward-system
  labels: {nfd.node.kubernetes.io/node-name: a}
spec:
  labels: {seen: "true"}
  features:
    flags: {cpu.cpuid: {elements: {AVX: {}}}}
    attributes: {kernel.version: {elements: {major: "6"}}}
    instances: {pci.device: {elements: [{attributes: {vendor: 15b3}}]}}
---
kind: Expected
answers:
  "load":
    - "warning: a thing asks for a warning"
  node a:
    - "label example.com/probe=true (ConfigMap default/thing, probe: node a: 1 labels, 1 taints, 8 CPUs #4775a5ca)"
    - "annotation example.com/probe=3 features #f037e4a9 (ConfigMap default/thing, probe: probe reads 1 things #916550b7)"
    - "taint example.com/probed:PreferNoSchedule=true (ConfigMap default/thing, probe: it evicts nothing)"
    - "resource example.com/features=3 (ConfigMap default/thing, probe: one for each feature)"
    - joins ConfigMap default/thing (it is the first thing)
    - "partial: doubts: the probe doubts a key"
    - "partial: doubts: the probe doubts a prefix"
    - "partial: doubts: the probe doubts a source"
    - "warning Probed: doubts: the probe warns of nothing"
    - "note: ConfigMap default/thing, probe: cpu.cpuid: 1 flags, 0 attributes, 0 instances #581bde5d"
    - "note: ConfigMap default/thing, probe: kernel.version: 0 flags, 1 attributes, 0 instances #591abf1a"
    - "note: ConfigMap default/thing, probe: pci.device: 0 flags, 0 attributes, 1 instances #5b69d581"

# A NIC and a GPU together, apart, and where the firmware does not say.
kind: Node
metadata: {name: together}
---
kind: NodeFeature
metadata: {name: together, labels: {nfd.node.kubernetes.io/node-name: together}}
spec:
  features:
    instances:
      nodeward.pci:
        elements:
          - attributes: {class: "0200", numa_node: "1"}
          - attributes: {class: "0302", numa_node: "1"}
---
kind: Node
metadata: {name: apart}
---
kind: NodeFeature
metadata: {name: apart, labels: {nfd.node.kubernetes.io/node-name: apart}}
spec:
  features:
    instances:
      nodeward.pci:
        elements:
          - attributes: {class: "0200", numa_node: "0"}
          - attributes: {class: "0302", numa_node: "1"}
---
kind: Node
metadata: {name: unknown}
---
kind: NodeFeature
metadata: {name: unknown, labels: {nfd.node.kubernetes.io/node-name: unknown}}
spec:
  features:
    instances:
      nodeward.pci:
        elements:
          - attributes: {class: "0200", numa_node: "-1"}
          - attributes: {class: "0302", numa_node: "1"}
---
kind: Expected
answers:
  node apart:
    - "note: no NIC shares a NUMA node with a GPU"
  node together:
    - label feature.node.kubernetes.io/numa-aligned=true (a NIC and a GPU share NUMA node 1)
  node unknown:
    - "partial: the NUMA node of a NIC or a GPU is unknown"

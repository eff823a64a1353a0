# An instance feature with one instance for each PCI device, and the attributes class and
# numa_node. nfd-worker's pci.device will not do: it has no numa_node.
feature: nodeward.pci
# Set to "true" on a node where a NIC and a GPU share a NUMA node.
label: feature.node.kubernetes.io/numa-aligned
# What a device's PCI class must start with.
nicClasses: ["02"]
# 0300 is left out, because a server's management controller has that class too.
gpuClasses: ["0302", "0380", "12"]

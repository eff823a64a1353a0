kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}}
---
kind: Node
metadata: {name: a}
status:
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {kubeletVersion: v1.34.1}
---
kind: Node
metadata: {name: b}
status:
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {kubeletVersion: v1.33.10-eks-7f9249a}
---
kind: Node
metadata: {name: c}
status:
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {kubeletVersion: v1.33.9}
---
kind: Expected
answers:
  pool workers:
    - c goes as number 1 (by version(node.kubeletVersion))
    - b goes as number 2 (by version(node.kubeletVersion))
    - a goes as number 3 (by version(node.kubeletVersion))

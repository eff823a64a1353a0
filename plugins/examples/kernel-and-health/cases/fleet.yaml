kind: Node
metadata: {name: current}
status:
  nodeInfo: {kernelVersion: 6.12.9-amd64}
---
kind: Node
metadata: {name: old}
status:
  nodeInfo: {kernelVersion: 5.15.0-130-generic}
  conditions: [{type: KernelDeadlock, status: "True"}]
---
kind: Node
metadata: {name: starting}
status:
  conditions: []
---
kind: Expected
answers:
  node current:
    - "label example.com/kernel=current (version(node.kernelVersion) >= version(\"6.8\") ? \"current\" : \"old\")"
  node old:
    - "label example.com/kernel=old (version(node.kernelVersion) >= version(\"6.8\") ? \"current\" : \"old\")"
    - "label example.com/kernel-deadlock=true (node.conditions[?\"KernelDeadlock\"].orValue(\"False\") == \"True\" ? \"true\" : null)"
  node starting:
    - "partial: labels[example.com/kernel] failed: \"\" is not a version"
    - "warning ExpressionFailed: labels[example.com/kernel] failed: \"\" is not a version"

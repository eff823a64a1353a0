kind: Case
policy: probe
now: 2026-01-01T12:00:00Z
---
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}}
---
kind: Node
metadata:
  name: a
  uid: uid-a
  creationTimestamp: "2025-06-01T00:00:00Z"
  labels: {rack: r1, probe/warn: ""}
status:
  capacity: {cpu: 8}
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2025-06-01T00:00:00Z"}]
---
kind: Node
metadata: {name: b, labels: {probe/well: ""}}
---
kind: Pod
metadata: {name: web, namespace: default, labels: {app: web}}
spec: {nodeName: a, containers: [{name: main, image: web}]}
status: {phase: Running, startTime: "2026-01-01T00:00:00Z"}
---
kind: Expected
answers:
  node a:
    - "unfit (probe reads 0 things #183fdbb2; 1 pods in workers #300530a1)"
    - "warning: the node asks for a warning"
  node b: []

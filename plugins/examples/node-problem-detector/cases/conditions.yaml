kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}}
---
kind: Node
metadata: {name: hung}
status: {conditions: [{type: KernelDeadlock, status: "True"}]}
---
kind: Node
metadata: {name: unwatched}
---
kind: Node
metadata: {name: well}
status: {conditions: [{type: KernelDeadlock, status: "False"}, {type: NTPProblem, status: "True"}]}
---
kind: Expected
answers:
  node hung:
    - unfit (a task has hung in the kernel)
  node unwatched: []
  node well: []

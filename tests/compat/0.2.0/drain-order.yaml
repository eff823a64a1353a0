kind: Case
policy: probe
only: workers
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
metadata:
  name: b
  uid: uid-b
  labels: {probe/hold: ""}
  annotations: {nodeward.io/drain-slot: slot-1}
spec: {unschedulable: true}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: c, uid: uid-c, labels: {probe/hold: ""}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: MaintenancePool
metadata: {name: workers}
spec: {nodeSelector: {}, maxParallel: 3, topology: [{key: rack, maxDomains: 2}]}
---
kind: DrainRequest
metadata: {name: a, creationTimestamp: "2026-01-01T11:00:00Z", labels: {tier: fast}}
spec: {nodeName: a, reason: firmware, requestor: probe}
---
kind: DrainRequest
metadata: {name: b, creationTimestamp: "2026-01-01T11:59:30Z"}
spec: {nodeName: b}
---
kind: DrainRequest
metadata: {name: c, creationTimestamp: "2026-01-01T11:59:40Z"}
spec: {nodeName: c}
---
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {app: web}
  annotations: {note: first}
  ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]
spec:
  nodeName: a
  priority: 7
  containers: [{name: main, resources: {requests: {cpu: 500m}}}]
  volumes: [{name: scratch, emptyDir: {}}]
status:
  phase: Running
  startTime: "2026-01-01T10:00:00Z"
  conditions: [{type: Ready, status: "True"}]
---
kind: Pod
metadata:
  name: logs
  namespace: shop
  ownerReferences: [{kind: DaemonSet, name: logs, controller: true}]
spec: {nodeName: a}
status: {phase: Running}
---
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop, generation: 1}
spec: {selector: {matchLabels: {app: web}}}
status: {observedGeneration: 1, disruptionsAllowed: 1, currentHealthy: 3, desiredHealthy: 2, expectedPods: 3}
---
kind: DrainLedger
metadata: {name: cluster}
spec:
  epoch: 1
  holder: nodeward
  slots:
    - id: slot-1
      node: b
      uid: uid-b
      pool: workers
      granted: "2026-01-01T11:59:30Z"
      phase: Cordoned
      since: "2026-01-01T11:59:30Z"
      charged: true
      hasDrained: false
  backoffs:
    - node: a
      uid: uid-a
      until: "2026-01-01T11:30:00Z"
      attempts: [{started: "2026-01-01T11:01:00Z", ended: "2026-01-01T11:20:00Z", reason: a budget}]
---
kind: Expected
answers:
  "load":
    - "warning: a thing asks for a warning"
  pool workers:
    - "a goes as number 1 (probe reads 1 things #916550b7; pool workers: 3 members, 1 out, 2 of 3 slots free #5ec04745; node a: 1 labels, 1 taints, 8 CPUs #4775a5ca; 1 demands, 1 attempts, 1 pods, 0 blocked, 1 staying #3d43630a #0c5b22c3)"
    - "c waits (probe reads 1 things #916550b7; pool workers: 3 members, 1 out, 2 of 3 slots free #5ec04745; node c: 1 labels, 0 taints, 0 CPUs #0328cab0; 1 demands, 0 attempts, 0 pods, 0 blocked, 0 staying #c9586be0 #9184f1ed, until 2026-01-01T12:00:40Z)"
    - "b lets its pods finish (probe reads 1 things #916550b7; pool workers: 3 members, 1 out, 2 of 3 slots free #5ec04745; node b: 1 labels, 0 taints, 0 CPUs #dd274adf; 1 demands, 0 attempts, 0 pods, 0 blocked, 0 staying #0845444c #8d50cf7b, until 2026-01-01T12:00:30Z)"
    - "warning: it lets a node finish for no good reason"

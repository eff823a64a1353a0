apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  creationTimestamp: "2026-12-31T16:15:21Z"
  generation: 1
  name: stuck
  namespace: default
  resourceVersion: "540"
  uid: 003ac085-f60a-4bc7-a43e-5cf21946fc01
spec:
  minAvailable: 2
  selector:
    matchLabels:
      app: stuck
status:
  currentHealthy: 2
  desiredHealthy: 2
  disruptionsAllowed: 0
  expectedPods: 2
  observedGeneration: 1

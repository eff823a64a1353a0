apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 1
  name: stuck
  namespace: default
  resourceVersion: "391"
  uid: 8a2f9abd-bc31-4007-9b98-057a731de787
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

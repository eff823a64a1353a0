apiVersion: nodeward.io/v1alpha1
kind: MaintenancePause
metadata:
  creationTimestamp: "2026-12-31T16:15:21Z"
  generation: 1
  name: freeze
  resourceVersion: "532"
  uid: abc4cdcf-23f6-473d-97f5-7dd94751bf32
spec:
  pools:
  - runs

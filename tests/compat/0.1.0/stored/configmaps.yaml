apiVersion: v1
data:
  settings.yaml: "sizeByPots: {}"
  source: builtin:ranges
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-29T15:20:19Z"
  labels:
    nodeward.io/hook: cidr
  name: mine
  namespace: nodeward-system
  resourceVersion: "327"
  uid: 590bda8b-f905-460c-880d-cb7977b86f87
---
apiVersion: v1
data:
  settings.yaml: "sizeByPods: {}"
  source: builtin:ranges
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-29T15:20:23Z"
  labels:
    nodeward.io/last-good: cidr
  name: mine.cidr.last-good
  namespace: nodeward-system
  ownerReferences:
  - apiVersion: v1
    kind: ConfigMap
    name: mine
    uid: 590bda8b-f905-460c-880d-cb7977b86f87
  resourceVersion: "298"
  uid: 35ba2f9b-8335-47fe-9ad6-cca204a24a3a

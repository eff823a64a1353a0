apiVersion: v1
data:
  settings.yaml: "sizeByPots: {}"
  source: builtin:ranges
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-31T16:15:11Z"
  labels:
    nodeward.io/hook: cidr
  name: mine
  namespace: nodeward-system
  resourceVersion: "370"
  uid: 88fe6fe8-3fb8-46cc-85e1-686624c76f3b
---
apiVersion: v1
data:
  settings.yaml: "sizeByPods: {}"
  source: builtin:ranges
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-31T16:15:14Z"
  labels:
    nodeward.io/last-good: cidr
  name: mine.cidr.last-good
  namespace: nodeward-system
  ownerReferences:
  - apiVersion: v1
    kind: ConfigMap
    name: mine
    uid: 88fe6fe8-3fb8-46cc-85e1-686624c76f3b
  resourceVersion: "325"
  uid: b5c6cc3c-3bab-40ee-80ab-68d6f6a170ba

apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  creationTimestamp: "2026-12-31T16:15:17Z"
  generation: 2
  name: fast
  namespace: nodeward-system
  resourceVersion: "417"
  uid: 4750eb6d-648b-495f-bd3b-1e1b43fcab80
spec:
  mtu: 9000
  nicSelector:
    pfNames:
    - eth0
  nodeSelector: {}
  numVfs: 4
  resourceName: fast

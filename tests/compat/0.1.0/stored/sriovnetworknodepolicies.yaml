apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 2
  name: fast
  namespace: nodeward-system
  resourceVersion: "366"
  uid: 26fa9df5-cc9c-46ab-90ae-843adc3423b4
spec:
  mtu: 9000
  nicSelector:
    pfNames:
    - eth0
  nodeSelector: {}
  numVfs: 4
  resourceName: fast

apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  creationTimestamp: "2026-12-31T16:15:16Z"
  generation: 1
  labels:
    nfd.node.kubernetes.io/node-name: backed-off
  name: backed-off
  namespace: nodeward-system
  resourceVersion: "376"
  uid: b959d77e-8871-4afb-8902-696e1a1b64ff
spec:
  features:
    attributes:
      gpu.kind:
        elements:
          name: a
    flags:
      usb.kind:
        elements:
          none: {}
  labels:
    recent: "true"
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  creationTimestamp: "2026-12-31T16:15:16Z"
  generation: 2
  labels:
    nfd.node.kubernetes.io/node-name: drained
  name: drained
  namespace: nodeward-system
  resourceVersion: "384"
  uid: fec2be89-bbf2-4182-880a-71383e40871d
spec:
  features:
    attributes:
      gpu.kind:
        elements:
          name: a
    flags:
      usb.kind:
        elements:
          none: {}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  creationTimestamp: "2026-12-31T16:15:16Z"
  generation: 1
  labels:
    nfd.node.kubernetes.io/node-name: evicting
  name: evicting
  namespace: nodeward-system
  resourceVersion: "377"
  uid: 99efb916-b8d9-4c47-9f2a-87965e527a8e
spec:
  features:
    attributes:
      gpu.kind:
        elements:
          name: a
    flags:
      usb.kind:
        elements:
          none: {}
  labels:
    recent: "true"

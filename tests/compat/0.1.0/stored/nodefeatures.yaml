apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 1
  labels:
    nfd.node.kubernetes.io/node-name: backed-off
  name: backed-off
  namespace: nodeward-system
  resourceVersion: "334"
  uid: 2ae684a9-1eee-4ce5-b2d6-93be3908a3df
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
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 2
  labels:
    nfd.node.kubernetes.io/node-name: drained
  name: drained
  namespace: nodeward-system
  resourceVersion: "341"
  uid: 793be3ae-a34f-43be-99b2-76e170c9f4cf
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
  creationTimestamp: "2026-12-29T15:20:24Z"
  generation: 1
  labels:
    nfd.node.kubernetes.io/node-name: evicting
  name: evicting
  namespace: nodeward-system
  resourceVersion: "337"
  uid: 685413f5-4f5a-4c79-8029-258dadb0a762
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

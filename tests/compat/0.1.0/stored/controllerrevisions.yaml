apiVersion: apps/v1
data:
  policies: []
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-29T15:20:22Z"
  labels:
    nodeward.io/revision-of: sriov
  name: sriov-4f53cda18c2baa0c
  namespace: nodeward-system
  resourceVersion: "286"
  uid: e60abb00-55c8-4c0f-a358-3ddedfe82f71
revision: 1
---
apiVersion: apps/v1
data:
  policies:
  - deviceType: netdevice
    excludeTopology: false
    externallyManaged: false
    isRdma: false
    mtu: 9000
    name: fast
    needVhostNet: false
    nicSelector:
      deviceID: ""
      pfNames:
      - eth0
      rootDevices: []
      vendor: ""
    nodeSelector: {}
    numVfs: 2
    priority: 99
    resourceName: fast
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-29T15:20:24Z"
  labels:
    nodeward.io/revision-of: sriov
  name: sriov-7ba7e9184d2c10b1
  namespace: nodeward-system
  resourceVersion: "353"
  uid: aba25559-3b3d-4dfe-8741-b918263675db
revision: 2
---
apiVersion: apps/v1
data:
  policies:
  - deviceType: netdevice
    excludeTopology: false
    externallyManaged: false
    isRdma: false
    mtu: 9000
    name: fast
    needVhostNet: false
    nicSelector:
      deviceID: ""
      pfNames:
      - eth0
      rootDevices: []
      vendor: ""
    nodeSelector: {}
    numVfs: 4
    priority: 99
    resourceName: fast
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-29T15:20:24Z"
  labels:
    nodeward.io/revision-of: sriov
  name: sriov-dcdd39efa9f65d87
  namespace: nodeward-system
  resourceVersion: "369"
  uid: 344dd57e-fdca-4474-9933-90618565fdd4
revision: 3

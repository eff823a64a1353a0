apiVersion: apps/v1
data:
  policies: []
kind: ControllerRevision
metadata:
  creationTimestamp: "2026-12-31T16:15:14Z"
  labels:
    nodeward.io/revision-of: sriov
  name: sriov-4f53cda18c2baa0c
  namespace: nodeward-system
  resourceVersion: "344"
  uid: 17313b46-09e7-4243-beac-7d28cdfda40e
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
  creationTimestamp: "2026-12-31T16:15:17Z"
  labels:
    nodeward.io/revision-of: sriov
  name: sriov-7ba7e9184d2c10b1
  namespace: nodeward-system
  resourceVersion: "403"
  uid: e820a25b-8392-4397-9dc4-b897677a3d3f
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
  creationTimestamp: "2026-12-31T16:15:18Z"
  labels:
    nodeward.io/revision-of: sriov
  name: sriov-dcdd39efa9f65d87
  namespace: nodeward-system
  resourceVersion: "420"
  uid: f4b095d4-89d9-4af7-b2ea-eabdabb619a2
revision: 3

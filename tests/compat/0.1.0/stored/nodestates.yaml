apiVersion: nodeward.io/v1alpha1
kind: NodeState
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 5
  name: nic-a
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: nic-a
    uid: 2b96534a-543a-4464-86d3-a7e919047827
  resourceVersion: "382"
  uid: 1b66f924-da66-409b-8f5d-08cc1943939d
spec:
  digest: 68c9b4ca4315b41e
  drained:
    scope: sriov-pods
    token: 24c4e8523842e3d0a814bd4b9891405c
  interfaces:
  - mtu: 9000
    name: eth0
    numVfs: 4
    pciAddress: "0000:01:00.0"
    vfGroups:
    - deviceType: netdevice
      mtu: 9000
      policyName: fast
      resourceName: fast
      vfRange: 0-3
  previous:
    digest: a2f370a54959df2d
    interfaces:
    - mtu: 9000
      name: eth0
      numVfs: 2
      pciAddress: "0000:01:00.0"
      vfGroups:
      - deviceType: netdevice
        mtu: 9000
        policyName: fast
        resourceName: fast
        vfRange: 0-1
    revision: sriov-7ba7e9184d2c10b1
  revision: sriov-dcdd39efa9f65d87
status:
  appliedDigest: a2f370a54959df2d
  bootID: boot-0
  digest: 68c9b4ca4315b41e
  host:
    canSetKernelArguments: true
    missingModules:
    - ib_uverbs
    - rdma_ucm
    unloadedModules:
    - tun
    - vfio_pci
    - vhost_net
  interfaces:
  - Vfs:
    - deviceID: 10ca
      driver: igbvf
      mac: "52:54:00:00:00:01"
      mtu: 9000
      name: eth0v0
      pciAddress: "0000:01:10.0"
      vfID: 0
    - deviceID: 10ca
      driver: igbvf
      mac: "52:54:00:00:00:02"
      mtu: 9000
      name: eth0v1
      pciAddress: "0000:01:10.1"
      vfID: 1
    deviceID: 10c9
    driver: igb
    iommu: true
    linkAdminState: up
    linkSpeed: 1000 Mb/s
    linkType: ETH
    mac: "52:54:00:00:00:00"
    maxMtu: 9216
    mtu: 9000
    name: eth0
    numVfs: 2
    owned: true
    pciAddress: "0000:01:00.0"
    permanentMac: 02:00:00:00:00:00
    totalvfs: 7
    vendor: "8086"
  need:
    forSpec: true
    reason: "PF eth0 (0000:01:00.0): remove its VFs, make 4 VFs"
    scope: sriov-pods
    since: "2026-12-29T15:20:24Z"
    token: 24c4e8523842e3d0a814bd4b9891405c
  observedGeneration: 5
  resourcePrefix: openshift.io
  serial: 7
  syncStatus: InProgress
---
apiVersion: nodeward.io/v1alpha1
kind: NodeState
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 3
  name: nic-b
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: nic-b
    uid: 1a757440-152d-4714-ba68-aa16c664d6dc
  resourceVersion: "364"
  uid: 8de79f11-fe95-4a40-87b2-f7663de5e863
spec:
  digest: a2f370a54959df2d
  interfaces:
  - mtu: 9000
    name: eth0
    numVfs: 2
    pciAddress: "0000:01:00.0"
    vfGroups:
    - deviceType: netdevice
      mtu: 9000
      policyName: fast
      resourceName: fast
      vfRange: 0-1
  previous:
    digest: 4f53cda18c2baa0c
    revision: sriov-4f53cda18c2baa0c
  revision: sriov-7ba7e9184d2c10b1
status:
  appliedDigest: a2f370a54959df2d
  bootID: boot-0
  digest: a2f370a54959df2d
  host:
    canSetKernelArguments: true
    missingModules:
    - ib_uverbs
    - rdma_ucm
    unloadedModules:
    - tun
    - vfio_pci
    - vhost_net
  interfaces:
  - Vfs:
    - deviceID: 10ca
      driver: igbvf
      mac: "52:54:00:00:00:01"
      mtu: 9000
      name: eth0v0
      pciAddress: "0000:01:10.0"
      vfID: 0
    - deviceID: 10ca
      driver: igbvf
      mac: "52:54:00:00:00:02"
      mtu: 9000
      name: eth0v1
      pciAddress: "0000:01:10.1"
      vfID: 1
    deviceID: 10c9
    driver: igb
    iommu: true
    linkAdminState: up
    linkSpeed: 1000 Mb/s
    linkType: ETH
    mac: "52:54:00:00:00:00"
    maxMtu: 9216
    mtu: 9000
    name: eth0
    numVfs: 2
    owned: true
    pciAddress: "0000:01:00.0"
    permanentMac: 02:00:00:00:00:00
    totalvfs: 7
    vendor: "8086"
  observedGeneration: 3
  resourcePrefix: openshift.io
  serial: 5
  syncStatus: Succeeded

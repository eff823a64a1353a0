apiVersion: nodeward.io/v1alpha1
kind: NodeState
metadata:
  creationTimestamp: "2026-12-31T16:15:11Z"
  generation: 5
  name: nic-a
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: nic-a
    uid: 14d234cc-95c6-4c6d-ab31-d8c92cf57dbf
  resourceVersion: "442"
  uid: d455cdda-7f90-4c26-942b-c5e0b7228dad
spec:
  digest: 68c9b4ca4315b41e
  drained:
    scope: sriov-pods
    token: 18c7777ff9f534e1f16648083fdb0da6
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
    since: "2026-12-31T16:15:18Z"
    token: 18c7777ff9f534e1f16648083fdb0da6
  observedGeneration: 5
  resourcePrefix: openshift.io
  serial: 6
  syncStatus: InProgress
---
apiVersion: nodeward.io/v1alpha1
kind: NodeState
metadata:
  creationTimestamp: "2026-12-31T16:15:11Z"
  generation: 3
  name: nic-b
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: nic-b
    uid: f11c570b-e7b3-4066-9c1c-c3ea1da24cff
  resourceVersion: "414"
  uid: 1e3fb16a-b423-4cc8-82ce-95fd3ea5a9ab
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
  serial: 4
  syncStatus: Succeeded

apiVersion: nodeward.io/v1alpha1
kind: AddressLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:13Z"
  generation: 13
  name: cluster
  resourceVersion: "465"
  uid: 97d46810-9f93-4a29-838e-b71820207ef5
spec:
  claims:
  - cidrs:
    - 10.0.6.0/24
    node: claimed
    uid: 463710c7-31a1-4c0e-bbd8-fc49401d6df2
  cooling:
  - cidrs:
    - 10.0.5.0/24
    node: cooling
    until: "2026-12-31T16:25:14Z"
  epoch: 1
  holder: controller_0123456789abcdef
  inUse:
  - 10.0.0.0/22
  - 10.0.4.0/24
  - 10.0.7.0/24
  - 10.0.8.0/24
  services:
  - cidr: 10.96.0.0/16
    source: ServiceCIDR kubernetes

apiVersion: nodeward.io/v1alpha1
kind: AddressLedger
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 9
  name: cluster
  resourceVersion: "323"
  uid: 112b86bb-a8ee-48e7-9648-8d76a8dca3a4
spec:
  claims:
  - cidrs:
    - 10.0.6.0/24
    node: claimed
    uid: 3e927704-de6b-4eda-8fd5-2b8d5d89227c
  cooling:
  - cidrs:
    - 10.0.5.0/24
    node: cooling
    until: "2026-12-29T15:30:23Z"
  epoch: 1
  holder: controller_0123456789abcdef

apiVersion: nodeward.io/v1alpha1
kind: RolloutLedger
metadata:
  creationTimestamp: "2026-12-29T15:20:21Z"
  generation: 9
  name: cluster
  resourceVersion: "384"
  uid: 6b790129-870e-40ba-9cfa-545ac8719e3f
spec:
  epoch: 1
  holder: controller_0123456789abcdef
  rollouts:
    current:
      nics: sriov-7ba7e9184d2c10b1
    proven:
    - 4f53cda18c2baa0c
    - 7ba7e9184d2c10b1
    target: sriov-dcdd39efa9f65d87
    trials:
      dcdd39efa9f65d87:
        failure: null
        node: nic-a
        passed: 0
        retry: ""
        since: 1798557624
        started: 1798557624
        successor: null
        uid: 2b96534a-543a-4464-86d3-a7e919047827

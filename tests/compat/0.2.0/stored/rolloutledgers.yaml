apiVersion: nodeward.io/v1alpha1
kind: RolloutLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:14Z"
  generation: 9
  name: cluster
  resourceVersion: "444"
  uid: 28fb9e56-4156-46b4-8b37-3a8c09cdf14b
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
        since: 1798733718
        started: 1798733718
        successor: null
        uid: 14d234cc-95c6-4c6d-ab31-d8c92cf57dbf

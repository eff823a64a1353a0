apiVersion: nodeward.io/v1alpha1
kind: BrakeLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:16Z"
  generation: 4
  name: labels
  resourceVersion: "393"
  uid: 9deb366c-6896-4a3e-8718-c37c25749436
spec:
  brake:
    engaged:
      label example.com/approved:
        companions:
        - label example.com/approved
        dependents:
        - DaemonSet default/agent
        policy: nfd
        sources:
        - NodeFeatureRule approved, rule approved
      label example.com/held:
        companions:
        - label example.com/held
        dependents:
        - DaemonSet default/agent
        policy: nfd
        sources:
        - NodeFeatureRule held, rule held
    recent:
      label feature.node.kubernetes.io/recent:
        among: 3
        nodes:
          8fdcb326-1ed4-4712-b342-a7641ef03197: 1798733716
---
apiVersion: nodeward.io/v1alpha1
kind: BrakeLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:14Z"
  generation: 1
  name: policies-cidr
  resourceVersion: "327"
  uid: caae5d1c-adb1-4a20-a6b3-4a37467e2d85
spec:
  brake:
    inventory:
      last good versions:
        objects:
          mine:
            uid: ""
---
apiVersion: nodeward.io/v1alpha1
kind: BrakeLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:17Z"
  generation: 1
  name: sriov
  resourceVersion: "401"
  uid: 15f468ee-3356-4d73-af42-de0662f8ce2d
spec:
  brake:
    inventory:
      sriovnetworknodepolicies.sriovnetwork.openshift.io:
        objects:
          fast:
            crd: 805b96da-acce-4344-b4b7-48c1816ed469
            uid: 4750eb6d-648b-495f-bd3b-1e1b43fcab80

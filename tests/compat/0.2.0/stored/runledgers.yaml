apiVersion: nodeward.io/v1alpha1
kind: RunLedger
metadata:
  creationTimestamp: "2026-12-31T16:15:13Z"
  generation: 10
  name: cluster
  resourceVersion: "524"
  uid: 3a98479e-d552-461c-839d-76373705c017
spec:
  epoch: 1
  holder: controller_0123456789abcdef
  progress:
    runs:
    - acceptedDigest: 6cfa51461b051e3f
      attempts: 2
      deleted: null
      digest: 6cfa51461b051e3f
      done: d7017ebcd65455e7
      id: dcf6ccc117de1712
      interrupted: []
      isFinished: false
      isInherited: false
      isWorkOnly: true
      name: patch
      provenDigest: 6cfa51461b051e3f
      retryAtHalt: null
      selectorDigest: 52198d622395e082
      serial: 1
      skipped: 0
      succeeded: 1
      token: dcf6ccc117de1712-1
      uid: 9536f6d0-8f3a-41fc-b03a-2cd94a5e8ad7
    tasks:
    - agentBoot: ""
      began: 1798733720
      digest: 6cfa51461b051e3f
      doesWorkReboot: false
      failure: null
      interrupted: null
      node: patching
      nodeBoot: ""
      pod: 1237a534-7cc8-4de2-bfb9-d5f9a38bf4f3
      record: dcf6ccc117de1712
      retry: ""
      run: patch
      since: 1798733720
      stage: Working
      timeout: 3600
      token: dcf6ccc117de1712-1
  requests:
    begun:
    - activity: Working
      failure: null
      node: patching
      run: patch
      since: 1798733720
      token: dcf6ccc117de1712-1
    queues: []
    templates: []

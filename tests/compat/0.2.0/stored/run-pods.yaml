apiVersion: v1
kind: Pod
metadata:
  annotations:
    nodeward.io/node: patched
  creationTimestamp: "2026-12-31T16:15:19Z"
  generation: 1
  labels:
    nodeward.io/attempt: dcf6ccc117de1712-1
    nodeward.io/run: patch
  name: patch-work-3cee4779b1345f5e
  namespace: nodeward-run
  resourceVersion: "491"
  uid: 82e9ddd1-c8cd-4736-8107-c0b80102433e
spec:
  containers:
  - image: example.com/patch
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-fh2nj
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: patched
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: nodeward
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - operator: Exists
  volumes:
  - name: kube-api-access-fh2nj
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-31T16:15:20Z"
    status: "True"
    type: PodScheduled
  containerStatuses:
  - image: ""
    imageID: ""
    lastState: {}
    name: main
    ready: false
    restartCount: 0
    state:
      terminated:
        exitCode: 0
        finishedAt: null
        startedAt: null
  phase: Succeeded
  qosClass: BestEffort
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    nodeward.io/node: patching
  creationTimestamp: "2026-12-31T16:15:20Z"
  generation: 1
  labels:
    nodeward.io/attempt: dcf6ccc117de1712-1
    nodeward.io/run: patch
  name: patch-work-62b40a314526a0ae
  namespace: nodeward-run
  resourceVersion: "528"
  uid: 1237a534-7cc8-4de2-bfb9-d5f9a38bf4f3
spec:
  containers:
  - image: example.com/patch
    imagePullPolicy: Always
    name: main
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-chpxv
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: patching
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: nodeward
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - operator: Exists
  volumes:
  - name: kube-api-access-chpxv
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-12-31T16:15:20Z"
    status: "True"
    type: PodScheduled
  phase: Running
  qosClass: BestEffort

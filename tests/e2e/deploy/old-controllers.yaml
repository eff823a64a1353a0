# A cluster that runs kured, NFD and the SR-IOV operator, cut down to what `migrate` reads.
{apiVersion: v1, kind: Namespace, metadata: {name: old}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured, namespace: old}
spec:
  selector: {matchLabels: {app: kured}}
  template:
    metadata: {labels: {app: kured}}
    spec:
      tolerations: [{operator: Exists}]
      volumes: [{name: sentinel, hostPath: {path: /run}}]
      containers:
        - name: reboots
          image: example.com/kured:1.20.0
          volumeMounts: [{name: sentinel, mountPath: /sentinel}]
          env: [{name: KURED_CONCURRENCY, value: "2"}]
          args:
            - --reboot-sentinel=/sentinel/reboot-required
            - --reboot-days=sat,su
            - --start-time
            - 2am
            - --end-time=5:30pm
            - --time-zone=Europe/Berlin
            - --drain-pod-selector=app!=storage
            - --lock-release-delay=5m
            - --blocking-pod-selector=app=backup
            - --notify-url=slack://secret
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nfd-master, namespace: old}
spec:
  selector: {matchLabels: {app: nfd-master}}
  template:
    metadata: {labels: {app: nfd-master}}
    spec:
      containers:
        - {name: master, image: example.com/nfd:1, command: [nfd-master], args: [-deny-label-ns=*.com, -extra-label-ns=example.com, -port=8080]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nfd-worker, namespace: old}
spec:
  selector: {matchLabels: {app: nfd-worker}}
  template:
    metadata: {labels: {app: nfd-worker}}
    spec:
      volumes: [{name: config, configMap: {name: worker-config}}]
      containers:
        - {name: worker, image: example.com/nfd:1, command: [nfd-worker], args: ["-label-sources=pci,custom"]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: worker-config, namespace: old}
data:
  nfd-worker.conf: |
    sources:
      pci:
        deviceClassWhitelist: [0200]
        deviceLabelFields: [vendor]
      custom:
        - name: recent
          labels: {example.com/recent: "true"}
          matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Gt, value: 5}}}]
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata: {name: a, namespace: old, labels: {nfd.node.kubernetes.io/node-name: a}}
spec:
  labels:
    example.com/recent: "true"
    feature.node.kubernetes.io/pci-8086.present: "true"
    feature.node.kubernetes.io/pci-8086.sriov.capable: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sriov-network-operator, namespace: old}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - name: operator
          image: example.com/sriov-network-operator:1
          env:
            - {name: RESOURCE_PREFIX, value: example.com}
            - {name: SRIOV_DEVICE_PLUGIN_IMAGE, value: "example.com/plugin:1"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sriov-device-plugin, namespace: old}
spec:
  selector: {matchLabels: {app: sriov-device-plugin}}
  template:
    metadata: {labels: {app: sriov-device-plugin}}
    spec:
      containers: [{name: plugin, image: "example.com/plugin:1"}]
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata: {name: fast, namespace: old}
spec:
  resourceName: fast
  numVfs: 2
  nodeSelector: {feature.node.kubernetes.io/pci-8086.present: "true"}
  nicSelector: {pfNames: [eth0]}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata: {name: fast, namespace: old}
spec: {resourceName: fast, networkNamespace: default}

image:
  # The name that the image has in its archive. Push it to your registry, and name that here.
  repository: localhost/nodeward
  # Default: the chart's appVersion.
  tag: ""
  # sha256:…, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Each is observe, enforce or disabled. A job that observes has no permission to change a Node.
jobs:
  cidr: observe
  labels: observe
  drain: observe
  sriov: observe
  # While this enforces, whoever may make a MaintenanceRun is root on the nodes. It needs drain to enforce too.
  run: disabled

# Write labels and VFs only on the nodes that match, such as pool=canary.
enforceOn: ""

cidr:
  # kube-controller-manager's --cluster-cidr and --service-cluster-ip-range, with an item for each family.
  clusterCIDRs: []
  serviceCIDRs: []
  # The prefix length of a node's block. Default: 24 and 64.
  maskSizeIPv4: null
  maskSizeIPv6: null
  # The policy that chooses ranges. Default: the built-in.
  policy: ""

labels:
  # Where nfd-worker, or the agent, publishes. Default: the release's namespace.
  nfdNamespace: ""
  # nfd-master's configuration, such as {enableTaints: true, extraLabelNs: [example.com]}.
  config: {}

drain:
  # A MaintenancePool named default, for the nodes that no other pool selects.
  defaultPool:
    enabled: true
    # Its fields other than nodeSelector, such as {maxParallel: 2}.
    spec: {}
  # More MaintenancePools, each a name and its spec. For example:
  #   gpu: {nodeSelector: {matchLabels: {pool: gpu}}, maxParallel: 2}
  pools: {}
  # Limits across all pools: a number of nodes, or a percentage such as 5%. Default: none.
  clusterMaxParallel: null
  clusterMaxUnavailable: null
  # The tools whose drains nodeward does, in place of their own drainers: nvidia, medik8s, sriov-operator.
  serve: []
  # The server that answers the pools' pauseWhen. With it, the controller uses the cluster's DNS, unless
  # apiServer.host is set.
  prometheus:
    url: ""
    # A file in the pod with a bearer token, such as /var/run/secrets/kubernetes.io/serviceaccount/token.
    tokenFile: ""

# Who is bound to the roles for people, each as an RBAC subject such as {kind: Group, name: sre}.
access:
  # nodeward-viewer may run status, plan, explain and history. For that it reads every pod.
  viewers: []
  # nodeward-requestor may run drain and release.
  requestors: []

sriov:
  # Where the SriovNetworkNodePolicies are. Default: the release's namespace.
  namespace: ""
  # What goes before a policy's resourceName in a pod's request. With the SR-IOV operator, give its own.
  resourcePrefix: openshift.io

run:
  # Where the pods of MaintenanceRuns are made. It cannot be the release's namespace.
  namespace: nodeward-run
  # Make that namespace while jobs.run is enforce. It admits privileged pods, and is kept at an uninstall.
  createNamespace: true

# Each becomes a policy's ConfigMap. For example:
#   spread:
#     hook: drain-order       # or cidr, labels, node-health
#     source: builtin:spread  # or oci://…, file:///…; or instead `module`, a plugin.wasm in base64
#     mode: enforce           # or shadow, "off"
#     settings: {blockingPodSelectors: [app=backup]}
#     reads: []
policies: {}

sandbox:
  # The kinds that a policy may read, such as cephclusters.ceph.rook.io, or team-a/configmaps for one
  # namespace. The controller's role gains them.
  allowReads: []
  # Where an oci:// source may point: hosts, each perhaps with the start of a path.
  allowRegistries: []
  # A Secret of the type kubernetes.io/dockerconfigjson, for those registries.
  registrySecret: ""
  # The folders that a file:// source may point into. Mount them with controller.extraVolumes.
  allowFiles: []
  # cosign public keys, as PEM, such as from --set-file sandbox.policyKeys=cosign.pub. With any, only
  # built-ins and artifacts that one of them has signed run.
  policyKeys: ""

# For a cluster whose service network does not work until its nodes have CIDRs.
apiServer:
  host: ""
  port: 6443

# gke, openshift or other. Default: whichever the cluster seems to be, which `helm template` cannot see.
platform: ""

# For every object of the chart but the CRDs, and for its pods.
commonLabels: {}
commonAnnotations: {}

# More objects to install. One that is given as a string is a template.
extraObjects: []

# text or json.
logFormat: text

controller:
  # Each needs a node of its own.
  replicas: 2
  # Default: true, unless jobs.cidr is disabled.
  hostNetwork: null
  # For probes and metrics.
  port: 9440
  priorityClassName: system-cluster-critical
  # A memory limit must leave room to compile a policy: see --policy-compile-memory.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  nodeAffinity: {}
  # In addition to those for a node that has no network yet, and for the control plane.
  tolerations: []
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# For SR-IOV, reboots and discovery. It is privileged.
agent:
  enabled: false
  # Publish each node's NodeFeature, in place of nfd-worker.
  discovery: false
  # nfd-worker's configuration, as a map or as text. In NFD's chart, that is worker.config.
  discoveryConfig: null
  # A file on the host that asks for a reboot, such as /var/run/reboot-required.
  rebootSentinel: ""
  port: 9441
  priorityClassName: system-node-critical
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  nodeSelector: {}
  nodeAffinity: {}
  tolerations:
    - operator: Exists
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

# The SR-IOV network device plugin, on the agent's nodes.
devicePlugin:
  enabled: false
  # Its image, with a tag. It must have sh and sriovdp on its path.
  image: ""
  kubeletDirectory: /var/lib/kubelet
  resources:
    requests: {cpu: 10m, memory: 40Mi}
  # If it is not enabled: where the agent finds the one that you run. Default: the release's namespace.
  namespace: ""
  selector: app=sriov-device-plugin

monitoring:
  # A PodMonitor and a PrometheusRule, for the Prometheus operator.
  podMonitor: false
  alerts: false
  # A ConfigMap labelled grafana_dashboard, for Grafana's sidecar.
  dashboard: false
  # For all three, such as {release: kube-prometheus-stack}.
  labels: {}
  # Where your people can read docs/guides/runbook.md. Each alert links to a section of it.
  runbookURL: docs/guides/runbook.md

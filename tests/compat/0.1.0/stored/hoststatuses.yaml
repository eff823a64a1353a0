apiVersion: nodeward.io/v1alpha1
kind: HostStatus
metadata:
  creationTimestamp: "2026-12-29T15:20:22Z"
  generation: 2
  name: cluster
  resourceVersion: "537"
  uid: 03e4999d-06ed-4bf5-9efa-62db71e6836b
spec:
  approvals:
    7b0a11e2dc36aeda: "2026-12-29T15:20:48.333175559Z"
status:
  cidr:
    flags:
      cidrPolicy: mine
      clusterCidr: 10.0.0.0/16
    mode: enforce
    nodes:
      assigned: 5
      pending: 0
      total: 6
      waiting: 1
    problemCount: 0
    problems: []
    ranges:
    - closed: false
      families:
      - blockLength: 24
        cidr: 10.0.0.0/16
        cooling: 1
        free: 250
        reserved: 0
        total: 256
        used: 6
      name: --cluster-cidr
    waiting:
    - kind: Node
      message: "cannot patch nodes claimed: injected by the proxy (HTTP 500)"
      name: claimed
      reason: CIDRAssignmentFailed
  conditions:
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: AgentsDegraded
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: "1 node without pod CIDRs; Node claimed: cannot patch nodes claimed: injected by the proxy (HTTP 500)"
    observedGeneration: 1
    reason: CIDRAssignmentFailed
    status: "True"
    type: CidrDegraded
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: DrainDegraded
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: "changes to 3 nodes are held; label example.com/approved would be removed from 3 of the 3 nodes that have it; fix the cause, or run: nodeward approve 7b0a11e2dc36aeda"
    observedGeneration: 1
    reason: ChangesHeld
    status: "True"
    type: LabelsDegraded
  - lastTransitionTime: "2026-12-29T15:20:24Z"
    message: "version sha256:8ad18735cc2bbbf4d9b8a14ef58c1950c821bc90f0dd3c8a355f6cfd5245315e of policy mine is refused, and sha256:3e2680ad20adf39fc9568639bc1d5e2ed466c26eb7082bf0f6c9ed91ed3c1ab9 still runs: it returned an error: settings.yaml: sizeByPots: unknown field `sizeByPots`, expected `sizeByPods` or `groupBy`"
    observedGeneration: 1
    reason: PolicyRejected
    status: "True"
    type: PoliciesDegraded
  - lastTransitionTime: "2026-12-29T15:20:23Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: SriovDegraded
  controller:
    leaderElection: true
    namespace: nodeward-system
    policyLimits:
      fuel: 100000000
      memoryBytes: 134217728
      timeoutMilliseconds: 5000
    version: "0.1.0"
  drain:
    holding: 3
    mode: enforce
    poolCount: 3
    problemCount: 1
    problems:
    - kind: Node
      message: >-
        it gave up its turn, since pod default/on-backed-off is held by
        PodDisruptionBudget stuck
      name: backed-off
      reason: DrainBlocked
    waiting: 1
  labels:
    flags:
      denyLabelNs: []
      denyNodeFeatureLabels: false
      denyOverwrite: false
      disableAnnotations: false
      disableAutoPrefix: false
      disableExtendedResources: false
      disableLabels: false
      enableTaints: false
      extraLabelNs: []
    holdCount: 2
    holds:
    - daemonSets:
      - default/agent
      digest: 7b0a11e2dc36aeda
      keyCount: 1
      keys:
      - key: example.com/approved
        kind: label
      message: label example.com/approved would be removed from 3 of the 3 nodes that have it
      nodeCount: 3
      nodes:
      - backed-off
      - drained
      - evicting
      policy: nfd
      reason: Brake
      sources:
      - NodeFeatureRule approved, rule approved
    - daemonSets:
      - default/agent
      digest: f3d1fbd4a96b9f8e
      keyCount: 1
      keys:
      - key: example.com/held
        kind: label
      message: label example.com/held would be removed from 3 of the 3 nodes that have it
      nodeCount: 3
      nodes:
      - backed-off
      - drained
      - evicting
      policy: nfd
      reason: Brake
      sources:
      - NodeFeatureRule held, rule held
    mode: enforce
    nodes:
      differing: 3
      held: 3
      pending: 0
      selected: 6
      total: 6
      withoutFeatures: 3
    problemCount: 0
    problems: []
    recent:
    - among: 3
      key: feature.node.kubernetes.io/recent
      kind: label
      lastTime: "2026-12-29T15:20:24Z"
      nodeCount: 1
  observedGeneration: 1
  policies:
  - configMapVersion: "327"
    error: "it returned an error: settings.yaml: sizeByPots: unknown field `sizeByPots`, expected `sizeByPods` or `groupBy`"
    hook: cidr
    mode: enforce
    name: mine
    phase: Refused
    running: sha256:3e2680ad20adf39fc9568639bc1d5e2ed466c26eb7082bf0f6c9ed91ed3c1ab9
    wanted: sha256:8ad18735cc2bbbf4d9b8a14ef58c1950c821bc90f0dd3c8a355f6cfd5245315e
  - error: ""
    hook: drain-order
    mode: enforce
    name: spread
    phase: Running
    running: sha256:ec4d5b199c6e76761f7b2e61f6489d2df02e47e44533be808c9a9005185ab1ae
    wanted: sha256:ec4d5b199c6e76761f7b2e61f6489d2df02e47e44533be808c9a9005185ab1ae
  - error: ""
    hook: labels
    mode: enforce
    name: nfd
    phase: Running
    running: sha256:e1dba1ae2b63bd1c33970cef2c7e5188c9be42af802528abb4dfd5080074c916
    wanted: sha256:e1dba1ae2b63bd1c33970cef2c7e5188c9be42af802528abb4dfd5080074c916
  sriov:
    mode: enforce
    namespace: nodeward-system
    nodes:
      failed: 0
      total: 2
      updated: 0
      updating: 1
      waiting: 1
    policyCount: 1
    problemCount: 0
    problems: []
    target: sriov-dcdd39efa9f65d87

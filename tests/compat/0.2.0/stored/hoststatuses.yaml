apiVersion: nodeward.io/v1alpha1
kind: HostStatus
metadata:
  creationTimestamp: "2026-12-31T16:15:13Z"
  generation: 2
  name: cluster
  resourceVersion: "633"
  uid: be433ecf-1b81-453d-b563-5183c2058f8a
spec:
  approvals:
    61215133dcb83e5c: "2026-12-31T16:15:44.091167561Z"
status:
  cidr:
    flags:
      cidrPolicy: mine
      clusterCidr: 10.0.0.0/16
    mode: enforce
    nodes:
      assigned: 7
      pending: 0
      total: 8
      waiting: 1
    problemCount: 0
    problems: []
    ranges:
    - closed: false
      families:
      - blockLength: 24
        cidr: 10.0.0.0/16
        cooling: 1
        free: 248
        reserved: 0
        total: 256
        used: 8
      name: --cluster-cidr
    waiting:
    - kind: Node
      message: "cannot patch nodes claimed: injected by the proxy (HTTP 500)"
      name: claimed
      reason: CIDRAssignmentFailed
  conditions:
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "True"
    type: Available
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: Degraded
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: AgentsDegraded
  - lastTransitionTime: "2026-12-31T16:15:15Z"
    message: "1 node without pod CIDRs; Node claimed: cannot patch nodes claimed: injected by the proxy (HTTP 500)"
    observedGeneration: 1
    reason: CIDRAssignmentFailed
    status: "True"
    type: CidrDegraded
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: DrainDegraded
  - lastTransitionTime: "2026-12-31T16:15:17Z"
    message: "2 holds; label example.com/approved would be removed from 3 of the 3 nodes that have it; fix the cause, or run: nodeward approve 61215133dcb83e5c"
    observedGeneration: 1
    reason: ChangesHeld
    status: "True"
    type: LabelsDegraded
  - lastTransitionTime: "2026-12-31T16:15:15Z"
    message: "version sha256:5afad3153aebfbdf7c704a9f7e2329bbbb71b7a94eced28a41957691329602f7 of policy mine is refused, and sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99 still runs: it returned an error: settings.yaml: sizeByPots: unknown field `sizeByPots`, expected `sizeByPods` or `groupBy`"
    observedGeneration: 1
    reason: PolicyRejected
    status: "True"
    type: PoliciesDegraded
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: RunDegraded
  - lastTransitionTime: "2026-12-31T16:15:14Z"
    message: ""
    observedGeneration: 1
    reason: AsExpected
    status: "False"
    type: SriovDegraded
  controller:
    jobFlags:
      cidr:
        cidrPolicy: mine
        clusterCidr: 10.0.0.0/16
      drain: {}
      labels:
        denyLabelNs: []
        denyNodeFeatureLabels: false
        denyOverwrite: false
        disableAnnotations: false
        disableAutoPrefix: false
        disableExtendedResources: false
        disableLabels: false
        enableTaints: false
        extraLabelNs: []
      run: {}
      sriov: {}
    leaderElection: true
    namespace: nodeward-system
    policyLimits:
      fuel: 100000000
      memoryBytes: 134217728
      timeoutMilliseconds: 5000
    version: "0.2.0"
  drain:
    holding: 4
    mode: enforce
    pauses:
    - name: freeze
      pool: runs
      source: MaintenancePause
    poolCount: 4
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
      dependents:
      - DaemonSet default/agent
      digest: 61215133dcb83e5c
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
      dependents:
      - DaemonSet default/agent
      digest: 615b2821537ad747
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
      selected: 8
      total: 8
      withoutFeatures: 5
    problemCount: 0
    problems: []
    recent:
    - among: 3
      key: feature.node.kubernetes.io/recent
      kind: label
      lastTime: "2026-12-31T16:15:16Z"
      nodeCount: 1
  leader: controller_0123456789abcdef
  observed:
    cidr:
    - input: /apis/networking.x-k8s.io/v1/clustercidrs
      version: "0000000000000000"
    - input: policy/cidr/mine
      version: sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99
    drain:
    - input: /apis/nodeward.io/v1alpha1/maintenancepauses
      version: 361ebab43fa19757
    - input: /apis/nodeward.io/v1alpha1/maintenancepools
      version: f8c625f197a61cc7
    - input: policy/drain-order/spread
      version: sha256:13e545986c5bb522ac209ea1e4ebf97d40e8e0674e5e1db85dcdab548a0219bf
    labels:
    - input: /apis/nfd.k8s-sigs.io/v1alpha1/namespaces/nodeward-system/nodefeaturegroups
      version: "0000000000000000"
    - input: /apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules
      version: "0000000000000000"
    - input: policy/labels/nfd
      version: sha256:abbadf8a298b035a79361ee8ec57238cac5ad5972a5ea41f09815d8aacd583dc
    run:
    - input: /apis/nodeward.io/v1alpha1/maintenancepools
      version: f8c625f197a61cc7
    - input: /apis/nodeward.io/v1alpha1/maintenanceruns
      version: be2c717c099ce468
    sriov:
    - input: /apis/nodeward.io/v1alpha1/maintenancepauses
      version: 361ebab43fa19757
    - input: /apis/nodeward.io/v1alpha1/maintenancepools
      version: f8c625f197a61cc7
    - input: >-
        /apis/sriovnetwork.openshift.io/v1/namespaces/nodeward-system/sriovnetworknodepolicies
      version: 92b59469f147ff70
  observedGeneration: 1
  policies:
  - configMapVersion: "370"
    error: "it returned an error: settings.yaml: sizeByPots: unknown field `sizeByPots`, expected `sizeByPods` or `groupBy`"
    hook: cidr
    mode: enforce
    name: mine
    phase: Refused
    running: sha256:2f330cba5d956897d5cef540995f8f9d429b3863e099b3c0181f31f0406c5f99
    wanted: sha256:5afad3153aebfbdf7c704a9f7e2329bbbb71b7a94eced28a41957691329602f7
  - error: ""
    hook: drain-order
    mode: enforce
    name: spread
    phase: Running
    running: sha256:13e545986c5bb522ac209ea1e4ebf97d40e8e0674e5e1db85dcdab548a0219bf
    wanted: sha256:13e545986c5bb522ac209ea1e4ebf97d40e8e0674e5e1db85dcdab548a0219bf
  - error: ""
    hook: labels
    mode: enforce
    name: nfd
    phase: Running
    running: sha256:abbadf8a298b035a79361ee8ec57238cac5ad5972a5ea41f09815d8aacd583dc
    wanted: sha256:abbadf8a298b035a79361ee8ec57238cac5ad5972a5ea41f09815d8aacd583dc
  run:
    mode: enforce
    problemCount: 0
    problems: []
    unfinished:
    - name: patch
      nodes:
        active: 1
        failed: 0
        skipped: 0
        succeeded: 1
        total: 2
        waiting: 0
      phase: Running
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

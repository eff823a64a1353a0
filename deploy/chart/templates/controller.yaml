{{- $own := .Values.controller }}
{{- with .Values.sandbox.policyKeys }}
{{- /* The keys are part of the pod, since whoever may write policies could edit a ConfigMap of them. */}}
{{- $own = mergeOverwrite (deepCopy $own) (dict "podAnnotations" (dict "nodeward.io/policy-keys" .)) }}
{{- end }}
{{- $prometheus := .Values.drain.prometheus | default dict }}
{{- if and $prometheus.url (not .Values.apiServer.host) }}
{{- $own = set (deepCopy $own) "dnsPolicy" "ClusterFirstWithHostNet" }}
{{- end }}
{{- $own = set (deepCopy $own) "hasPodNetwork" (not (include "nodeward.hostNetwork" .)) }}
{{- $serve := .Values.drain.serve | default list }}
{{- $context := list . $own }}
apiVersion: apps/v1
kind: Deployment
{{ include "nodeward.metadata" (list . "nodeward" .Release.Namespace) }}
spec:
  replicas: {{ int $own.replicas }}
  # A new pod could not have the port while the old one is on its node.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodeward
      {{- with include "nodeward.podMetadata" $context }}{{ replace "\n" "\n      " . }}{{ end }}
    spec:
      serviceAccountName: nodeward
      {{- include "nodeward.pod" $context | nindent 6 }}
      affinity:
        {{- with $own.nodeAffinity }}
        nodeAffinity: {{ toJson . }}
        {{- end }}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: nodeward}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: nodeward}
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
        - {key: node.cilium.io/agent-not-ready, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: nodeward.io/unconfigured, operator: Exists}
        - {key: CriticalAddonsOnly, operator: Exists}
        {{- range $own.tolerations }}
        - {{ toJson . }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift chooses the user. */}}
        {{- if ne (include "nodeward.platform" .) "openshift" }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          args:
            - controller
            {{- with .Values }}
            {{- include "nodeward.flags" (dict
              "namespace" $.Release.Namespace
              "listen" (printf "[$(HOST_IP)]:%d" (int $own.port))
              "log-format" .logFormat
              "enforce" (include "nodeward.jobs" (list $ "enforce"))
              "disable" (include "nodeward.jobs" (list $ "disabled"))
              "node-selector" .enforceOn
              "cluster-cidr" (join "," .cidr.clusterCIDRs)
              "service-cluster-ip-range" (join "," .cidr.serviceCIDRs)
              "node-cidr-mask-size-ipv4" .cidr.maskSizeIPv4
              "node-cidr-mask-size-ipv6" .cidr.maskSizeIPv6
              "cidr-policy" .cidr.policy
              "nfd-namespace" .labels.nfdNamespace
              "options" (and .labels.config (toJson .labels.config | replace "$" "$$"))
              "serve" (join "," $serve)
              "sriov-operator-resource-prefix" (and (has "sriov-operator" $serve) .sriov.resourcePrefix)
              "cluster-max-parallel" .drain.clusterMaxParallel
              "cluster-max-unavailable" .drain.clusterMaxUnavailable
              "prometheus-url" $prometheus.url
              "prometheus-token-file" (and $prometheus.url $prometheus.tokenFile)
              "sriov-namespace" .sriov.namespace
              "run-namespace" (and (eq (.jobs.run | default "") "enforce") .run.namespace)
              "allow-reads" (join "," .sandbox.allowReads)
              "allow-registries" (join "," .sandbox.allowRegistries)
              "allow-files" (join "," .sandbox.allowFiles)
              "policy-keys" (and .sandbox.policyKeys "/etc/nodeward/keys/cosign.pub")
              "registry-config" (and .sandbox.registrySecret "/etc/nodeward/registry/.dockerconfigjson")
            ) | trim | nindent 12 }}
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          {{- include "nodeward.container" $context | nindent 10 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- $mounts := $own.extraVolumeMounts }}
      {{- $volumes := $own.extraVolumes }}
      {{- with .Values.sandbox.registrySecret }}
      {{- $mounts = append $mounts (dict "name" "registry" "mountPath" "/etc/nodeward/registry" "readOnly" true) }}
      {{- $volumes = append $volumes (dict "name" "registry" "secret" (dict "secretName" .)) }}
      {{- end }}
      {{- if .Values.sandbox.policyKeys }}
      {{- $keys := dict "path" "cosign.pub" "fieldRef" (dict "fieldPath" "metadata.annotations['nodeward.io/policy-keys']") }}
      {{- $mounts = append $mounts (dict "name" "policy-keys" "mountPath" "/etc/nodeward/keys" "readOnly" true) }}
      {{- $volumes = append $volumes (dict "name" "policy-keys" "downwardAPI" (dict "items" (list $keys))) }}
      {{- end }}
      {{- with $mounts }}
          volumeMounts: {{ toJson . }}
      {{- end }}
      {{- with $volumes }}
      volumes: {{ toJson . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "nodeward.metadata" (list . "nodeward" .Release.Namespace) }}
spec:
  {{- if eq .Values.jobs.drain "enforce" }}
  # If the last replica evicted itself and had nowhere to go, nothing would lift the cordon.
  minAvailable: 1
  {{- else }}
  maxUnavailable: 1
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "nodeward.metadata" (list . "nodeward" "") }}
spec:
  # Otherwise the Lease is renewed in one queue with every workload's requests.
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 210
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: nodeward, namespace: {{ toJson .Release.Namespace }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ toJson .Release.Namespace }}]

{{- $own := .Values.agent }}
{{- $config := and $own.discovery $own.discoveryConfig }}
{{- with $config }}
{{- /* The file is part of the pod, so that an edit restarts the agents. */}}
{{- $file := kindIs "string" . | ternary . (toYaml .) }}
{{- $own = mergeOverwrite (deepCopy $own) (dict "podAnnotations" (dict "nodeward.io/discovery-config" $file)) }}
{{- end }}
{{- $context := list . $own }}
{{- if $own.enabled }}
apiVersion: apps/v1
kind: DaemonSet
{{ include "nodeward.metadata" (list . "nodeward-agent" .Release.Namespace) }}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward-agent}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodeward-agent
      {{- with include "nodeward.podMetadata" $context }}{{ replace "\n" "\n      " . }}{{ end }}
    spec:
      serviceAccountName: nodeward-agent
      {{- include "nodeward.pod" $context | nindent 6 }}
      # For systemctl and rpm-ostree.
      hostPID: true
      {{- with $own.nodeAffinity }}
      affinity:
        nodeAffinity: {{ toJson . }}
      {{- end }}
      tolerations: {{ toJson $own.tolerations }}
      containers:
        - name: agent
          args:
            - agent
            {{- if $own.discovery }}
            - --discovery
            {{- end }}
            {{- include "nodeward.flags" (dict
              "namespace" (.Values.labels.nfdNamespace | default .Release.Namespace)
              "host-root" "/host"
              "discovery-config" (and $config "/etc/nodeward/discovery/nfd-worker.conf")
              "listen" (printf "[$(HOST_IP)]:%d" (int $own.port))
              "log-format" .Values.logFormat
              "reboot-sentinel" $own.rebootSentinel
              "resource-prefix" .Values.sriov.resourcePrefix
              "device-plugin-namespace" (include "nodeward.devicePluginNamespace" .)
              "device-plugin-selector" (and (not .Values.devicePlugin.enabled) .Values.devicePlugin.selector)
            ) | trim | nindent 12 }}
            {{- range $own.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          {{- include "nodeward.container" $context | nindent 10 }}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
            {{- if $config }}
            - {name: discovery, mountPath: /etc/nodeward/discovery, readOnly: true}
            {{- end }}
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
        {{- if $config }}
        - name: discovery
          downwardAPI:
            items:
              - {path: nfd-worker.conf, fieldRef: {fieldPath: "metadata.annotations['nodeward.io/discovery-config']"}}
        {{- end }}
{{- end }}

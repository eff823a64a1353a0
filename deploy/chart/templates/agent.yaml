{{- $own := .Values.agent }}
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
      volumes:
        - {name: host, hostPath: {path: /, type: Directory}}
{{- end }}

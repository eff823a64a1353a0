{{- $own := .Values.monitoring }}
{{- $metadata := include "nodeward.metadata" (list . "nodeward" .Release.Namespace) }}
{{- $labels := "" }}
{{- with $own.labels }}{{ $labels = toYaml . | nindent 4 }}{{ end }}
{{- if $own.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ $metadata }}{{ $labels }}
spec:
  jobLabel: app.kubernetes.io/name
  # Agents are left out: HostStatus has their news, and there is one for each node.
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- if $own.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ $metadata }}{{ $labels }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "docs/guides/runbook.md" $own.runbookURL | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $own.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "nodeward.metadata" (list . "nodeward.dashboard" .Release.Namespace) }}{{ $labels }}
    grafana_dashboard: "1"
data:
  nodeward.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}

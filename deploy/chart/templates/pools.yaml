{{- if ne .Values.jobs.drain "disabled" }}
{{- $pools := deepCopy (.Values.drain.pools | default dict) }}
{{- if .Values.drain.defaultPool.enabled }}
{{- $_ := set $pools "default" (set (deepCopy (.Values.drain.defaultPool.spec | default dict)) "nodeSelector" dict) }}
{{- end }}
{{- range $name, $spec := $pools }}
---
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
{{ include "nodeward.metadata" (list $ $name "") }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}

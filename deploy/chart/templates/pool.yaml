{{- if and .Values.drain.defaultPool.enabled (ne .Values.jobs.drain "disabled") }}
apiVersion: nodeward.io/v1alpha1
kind: MaintenancePool
{{ include "nodeward.metadata" (list . "default" "") }}
spec:
  nodeSelector: {}
  {{- with .Values.drain.defaultPool.spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

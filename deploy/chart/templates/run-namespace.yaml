{{- if and (eq (.Values.jobs.run | default "") "enforce") .Values.run.createNamespace }}
apiVersion: v1
kind: Namespace
{{ include "nodeward.metadata" (list . .Values.run.namespace "") }}
    pod-security.kubernetes.io/enforce: privileged
  annotations:
    # Deleting it would stop work half way through.
    helm.sh/resource-policy: keep
{{- end }}

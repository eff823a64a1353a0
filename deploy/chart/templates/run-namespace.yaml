{{- if and (eq (.Values.jobs.run | default "") "enforce") .Values.run.createNamespace }}
apiVersion: v1
kind: Namespace
# It is kept at an uninstall, since deleting it would stop work half way through.
{{ include "nodeward.metadata" (list . .Values.run.namespace "" (dict "helm.sh/resource-policy" "keep")) }}
    pod-security.kubernetes.io/enforce: privileged
{{- end }}

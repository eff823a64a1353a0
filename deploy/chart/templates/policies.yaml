{{- $hooks := list }}
{{- range .Files.Get "files/jobs.yaml" | fromYaml }}{{ $hooks = concat $hooks .hooks }}{{ end }}
{{- range $name, $policy := .Values.policies }}
{{- if not (has .hook $hooks) }}
{{- fail (printf "policies.%s.hook is %q, and must be one of %s" $name .hook (join ", " $hooks)) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "nodeward.metadata" (list $ $name $.Release.Namespace) }}
    nodeward.io/hook: {{ .hook }}
data:
  mode: {{ .mode | default "enforce" | quote }}
  {{- with .source }}
  source: {{ toJson . }}
  {{- end }}
  {{- with .settings }}
  settings.yaml: {{ kindIs "string" . | ternary . (toJson .) | toJson }}
  {{- end }}
  {{- with .reads }}
  reads.yaml: {{ toJson . | toJson }}
  {{- end }}
{{- with .module }}
binaryData:
  {{ hasPrefix "H4sI" . | ternary "plugin.wasm.gz" "plugin.wasm" }}: {{ regexReplaceAll "\\s" . "" | toJson }}
{{- end }}
{{- end }}

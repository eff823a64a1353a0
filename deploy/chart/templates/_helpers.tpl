{{/* Names are fixed, since a cluster has one nodeward. */}}

{{/* Takes the root, a name, a namespace or none, and perhaps annotations. It ends with the labels, so that more can follow. */}}
{{- define "nodeward.metadata" -}}
{{- $root := index . 0 -}}
metadata:
  name: {{ index . 1 | toJson }}
  {{- with index . 2 }}
  namespace: {{ toJson . }}
  {{- end }}
  {{- with merge (dict) (slice . 3 | first | default dict) ($root.Values.commonAnnotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
  labels:
    {{- with $root.Values.commonLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    app.kubernetes.io/name: {{ regexFind "^nodeward-(agent|device-plugin)" (index . 1) | default "nodeward" }}
    app.kubernetes.io/part-of: nodeward
    app.kubernetes.io/version: {{ quote $root.Chart.AppVersion }}
{{- end }}

{{/* Takes the root and a mode, and gives the jobs in that mode, with commas. */}}
{{- define "nodeward.jobs" -}}
{{- $found := list -}}
{{- range $job, $_ := (index $ 0).Files.Get "files/jobs.yaml" | fromYaml -}}
{{- if eq (get (index $ 0).Values.jobs $job | default "observe") (index $ 1) }}{{ $found = append $found $job }}{{ end -}}
{{- end -}}
{{- join "," $found -}}
{{- end }}

{{/* Takes the root, and gives gke, openshift or other. */}}
{{- define "nodeward.platform" -}}
{{- if .Values.platform }}{{ .Values.platform }}
{{- else if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}openshift
{{- else if contains "-gke" .Capabilities.KubeVersion.Version }}gke
{{- else }}other
{{- end }}
{{- end }}

{{/* Takes the root, and gives text if the controller is on the host's network. A pod network needs the CIDRs that it hands out. */}}
{{- define "nodeward.hostNetwork" -}}
{{- if kindIs "bool" .Values.controller.hostNetwork | ternary .Values.controller.hostNetwork (ne .Values.jobs.cidr "disabled") }}true{{ end }}
{{- end }}

{{/* Takes a map of flags, and lists those that have a value. */}}
{{- define "nodeward.flags" -}}
{{- range $name, $value := . }}
{{- if $value }}
- {{ printf "--%s=%v" $name $value | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* The next three take the root, and the values of the controller or of the agent. */}}

{{- define "nodeward.podMetadata" -}}
{{- with merge (dict) ((index . 1).podLabels | default dict) ((index . 0).Values.commonLabels | default dict) }}
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with merge (dict) ((index . 1).podAnnotations | default dict) ((index . 0).Values.commonAnnotations | default dict) }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "nodeward.pod" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
hostNetwork: {{ not $own.hasPodNetwork }}
# The cluster's DNS needs the CIDRs that nodeward hands out.
dnsPolicy: {{ $own.dnsPolicy | default "Default" }}
enableServiceLinks: false
priorityClassName: {{ toJson $own.priorityClassName }}
nodeSelector: {{ merge (dict) $own.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "nodeward.container" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
{{- with $root.Values.image -}}
image: {{ empty .digest | ternary (printf "%s:%s" .repository (.tag | default $root.Chart.AppVersion)) (printf "%s@%s" .repository .digest) | toJson }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.{{ $own.hasPodNetwork | default false | ternary "podIP" "hostIP" }} }}}
  {{- with $root.Values.apiServer }}
  {{- if .host }}
  - {name: KUBERNETES_SERVICE_HOST, value: {{ toJson .host }}}
  - {name: KUBERNETES_SERVICE_PORT, value: "{{ int .port }}"}
  {{- end }}
  {{- end }}
  {{- range $own.extraEnv }}
  - {{ toJson . }}
  {{- end }}
ports:
  - {name: metrics, containerPort: {{ int $own.port }}}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  timeoutSeconds: 5
  periodSeconds: 5
resources: {{ toJson $own.resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/*
Takes the root, a service account or a list of subjects, a role's name, its namespace or none, and its rules. A rule is
a condition, a group, the resources and the verbs, each separated by spaces, and perhaps the name of one object.
*/}}
{{- define "nodeward.grant" -}}
{{- $root := index . 0 }}{{ $name := index . 2 }}{{ $namespace := index . 3 }}{{ $rules := list -}}
{{- range index . 4 }}{{ if first . }}{{ $rules = append $rules (rest .) }}{{ end }}{{ end -}}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" -}}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "nodeward.metadata" (list $root $name $namespace) }}
rules:
  {{- range $rules }}
  - apiGroups: [{{ index . 0 | toJson }}]
    resources: [{{ index . 1 | replace " " ", " }}]
    verbs: [{{ index . 2 | replace " " ", " }}]
    {{- with slice . 3 | compact }}
    resourceNames: {{ toJson . }}
    {{- end }}
  {{- end }}
{{- with index . 1 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "nodeward.metadata" (list $root $name $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  {{- if kindIs "string" . }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ toJson $root.Release.Namespace }}}
  {{- else }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Where the agent finds the device plugin's pods. */}}
{{- define "nodeward.devicePluginNamespace" -}}
{{- .Values.devicePlugin.enabled | ternary "" .Values.devicePlugin.namespace | default .Release.Namespace }}
{{- end }}

{{- $platform := include "nodeward.platform" . }}
{{- if eq $platform "gke" }}
# GKE admits a pod of these classes only to a namespace that has a quota for them.
apiVersion: v1
kind: ResourceQuota
{{ include "nodeward.metadata" (list . "nodeward-critical-pods" .Release.Namespace) }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
{{- end }}
{{- if eq $platform "openshift" }}
{{- range list
  (list (include "nodeward.hostNetwork" .) "nodeward" "hostnetwork-v2")
  (list .Values.agent.enabled "nodeward-agent" "privileged")
  (list .Values.devicePlugin.enabled "nodeward-device-plugin" "privileged")
}}
{{- $rule := list (first .) "security.openshift.io" "securitycontextconstraints" "use" (last .) }}
{{- include "nodeward.grant" (list $ (index . 1) (print (index . 1) "-scc") $.Release.Namespace (list $rule)) }}
{{- end }}
{{- end }}

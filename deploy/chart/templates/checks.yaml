{{- /* What the schema cannot say in words that help. */ -}}
{{- with .Values }}
{{- $jobs := $.Files.Get "files/jobs.yaml" | fromYaml }}
{{- range $job, $_ := .jobs }}
{{- if not (hasKey $jobs $job) }}
{{- fail (printf "jobs.%s is not a job; the jobs are %s" $job (keys $jobs | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- if eq (.jobs.run | default "") "enforce" }}
{{- if has (dig "run" "namespace" "" .AsMap) (list "" $.Release.Namespace) }}
{{- fail "run.namespace must name a namespace other than the release's, since a run's pod there could use the controller's service account" }}
{{- end }}
{{- end }}
{{- range $name, $spec := .drain.pools }}
{{- if not (hasKey $spec "nodeSelector") }}
{{- fail (printf "drain.pools.%s needs a nodeSelector" $name) }}
{{- end }}
{{- if and (eq $name "default") $.Values.drain.defaultPool.enabled }}
{{- fail "drain.pools.default is the name of drain.defaultPool; rename it, or set drain.defaultPool.enabled=false" }}
{{- end }}
{{- end }}
{{- if hasKey (.drain.defaultPool.spec | default dict) "nodeSelector" }}
{{- fail "drain.defaultPool.spec takes no nodeSelector; put a pool that has one in drain.pools" }}
{{- end }}
{{- if and (has "sriov-operator" (.drain.serve | default list)) (eq .jobs.sriov "enforce") }}
{{- fail "drain.serve has sriov-operator, whose daemon configures the VFs, so jobs.sriov cannot be enforce" }}
{{- end }}
{{- if and (not .agent.enabled) (or .agent.discovery .agent.rebootSentinel .devicePlugin.enabled) }}
{{- fail "agent.discovery, agent.rebootSentinel and devicePlugin.enabled each need agent.enabled=true" }}
{{- end }}
{{- if and (kindIs "string" .agent.discoveryConfig) (hasKey (fromYaml (toString .agent.discoveryConfig)) "Error") }}
{{- fail "agent.discoveryConfig is not a YAML map; to pass a file, use --set-file" }}
{{- end }}
{{- range $key, $_ := .commonLabels }}
{{- if has $key (list "app" "app.kubernetes.io/name" "app.kubernetes.io/part-of" "app.kubernetes.io/version" "nodeward.io/hook") }}
{{- fail (printf "commonLabels has %s, which the chart sets itself" $key) }}
{{- end }}
{{- end }}
{{- if and .agent.enabled (semverCompare "<1.30.0-0" $.Capabilities.KubeVersion.Version) }}
{{- fail "agent.enabled needs Kubernetes 1.30: only from then can an agent be confined to its own node" }}
{{- end }}
{{- if and .devicePlugin.enabled (not .devicePlugin.image) }}
{{- fail "devicePlugin.enabled needs devicePlugin.image, an image of the SR-IOV network device plugin" }}
{{- end }}
{{- if and .agent.enabled (include "nodeward.hostNetwork" $) (eq (int .agent.port) (int .controller.port)) }}
{{- fail "agent.port and controller.port must differ, since both are on the host's network" }}
{{- end }}
{{- if and (or .cidr.maskSizeIPv4 .cidr.maskSizeIPv6) (not .cidr.clusterCIDRs) }}
{{- fail "cidr.maskSizeIPv4 and cidr.maskSizeIPv6 apply to cidr.clusterCIDRs, which is empty" }}
{{- end }}
{{- range .controller.extraArgs }}
{{- if regexMatch "^(-n|--(enforce|disable|listen|namespace|nfd-namespace|sriov-namespace|run-namespace|allow-reads|serve)(=|$))" . }}
{{- fail (printf "controller.extraArgs has %s; use the value for it, so that the roles and probes follow" .) }}
{{- end }}
{{- end }}
{{- range .agent.extraArgs }}
{{- if regexMatch "^(-n|--(discovery|discovery-config|listen|namespace|device-plugin-namespace)(=|$))" . }}
{{- fail (printf "agent.extraArgs has %s; use the value for it, so that the roles and probes follow" .) }}
{{- end }}
{{- end }}
{{- end }}

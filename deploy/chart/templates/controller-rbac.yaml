{{- /*
Each job's rules are in files/jobs.yaml. A rule applies in every namespace, unless its `namespace` is
`own`, for the release's, or is the key among the job's values that names another. A rule with `serve`
applies only while drain.serve has that tool.
*/ -}}
{{- $any := false }}{{ $hooks := false }}{{ $brakes := false }}
{{- $ofJobs := dict "" list "own" list }}
{{- $jobRoles := "" }}
{{- range $job, $needs := .Files.Get "files/jobs.yaml" | fromYaml }}
{{- $mode := get $.Values.jobs $job | default "observe" }}
{{- if ne $mode "disabled" }}
{{- $any = true }}
{{- $hooks = or $hooks (not (empty $needs.hooks)) }}
{{- $brakes = or $brakes (not (empty $needs.hooks)) (eq $mode "enforce") }}
{{- $elsewhere := list }}{{ $namespace := "" }}
{{- range concat $needs.observe (eq $mode "enforce" | ternary $needs.enforce list) }}
{{- $rule := list (or (not .serve) (has .serve ($.Values.drain.serve | default list))) .group .resources .verbs (.name | default "") }}
{{- $where := .namespace | default "" }}
{{- if hasKey $ofJobs $where }}
{{- $_ := set $ofJobs $where (append (get $ofJobs $where) $rule | uniq) }}
{{- else }}
{{- $elsewhere = append $elsewhere $rule }}
{{- $namespace = index $.Values $job $where | default $.Release.Namespace }}
{{- end }}
{{- end }}
{{- $jobRoles = print $jobRoles (include "nodeward.grant" (list $ "nodeward" (print "nodeward-" $job) $namespace $elsewhere)) }}
{{- end }}
{{- end }}

{{- $cluster := list
  (list $any "" "nodes" "list watch")
  (list $any "" "events" "create patch")
  (list true "nodeward.io" "hoststatuses" "get list watch create")
  (list true "nodeward.io" "hoststatuses/status" "update")
  (list $any "apiextensions.k8s.io" "customresourcedefinitions" "get")
  (list $any "nodeward.io" "brakeledgers" "get list watch")
  (list $brakes "nodeward.io" "brakeledgers" "create update")
  (list $brakes "nodeward.io" "hoststatuses" "patch")
}}
{{- $cluster = concat $cluster (get $ofJobs "") }}
{{- $reads := dict }}
{{- range .Values.sandbox.allowReads }}
{{- $kind := splitn "." 2 (base .) }}
{{- $rule := list $hooks ($kind._1 | default "") $kind._0 "list watch" }}
{{- if contains "/" . }}
{{- $_ := set $reads (dir .) (append (get $reads (dir .) | default list) $rule) }}
{{- else }}
{{- $cluster = append $cluster $rule }}
{{- end }}
{{- end }}

{{- $own := list
  (list true "coordination.k8s.io" "leases" "get list watch create update")
  (list $any "apps" "daemonsets" "list watch")
  (list $hooks "" "configmaps" "list watch create update delete")
}}
apiVersion: v1
kind: ServiceAccount
{{ include "nodeward.metadata" (list . "nodeward" .Release.Namespace) }}
{{- include "nodeward.grant" (list . "nodeward" "nodeward" "" $cluster) }}
{{- include "nodeward.grant" (list . "nodeward" "nodeward" .Release.Namespace (concat $own $ofJobs.own)) }}
{{- $jobRoles }}
{{- range $namespace, $rules := $reads }}
{{- include "nodeward.grant" (list $ "nodeward" "nodeward-reads" $namespace $rules) }}
{{- end }}

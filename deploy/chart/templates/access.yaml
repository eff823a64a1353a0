{{- /* The roles for people. The viewer may read whatever a job reads, since `plan` makes the jobs' decisions. */ -}}
{{- $access := .Values.access | default dict }}
{{- $lease := list true "coordination.k8s.io" "leases" "get list" }}
{{- $reads := dict
  "cluster" (list
    (list true "nodeward.io" "'*'" "get list watch")
    (list true "" "nodes" "get list watch")
    (list true "nfd.openshift.io" "nodefeaturerules" "list")
    (list true "sriovnetwork.openshift.io" "sriovibnetworks ovsnetworks sriovnetworkpoolconfigs sriovoperatorconfigs" "list")
    (list true "apiextensions.k8s.io" "customresourcedefinitions" "get"))
  "own" (list $lease (list true "" "configmaps" "get list"))
}}
{{- range $_, $needs := .Files.Get "files/jobs.yaml" | fromYaml }}
{{- range concat $needs.observe $needs.enforce }}
{{- if and (contains "list" .verbs) (ne .group "nodeward.io") }}
{{- $where := eq (.namespace | default "") "own" | ternary "own" "cluster" }}
{{- $_ := set $reads $where (append (get $reads $where) (list true .group .resources "get list" (.name | default "")) | uniq) }}
{{- end }}
{{- end }}
{{- end }}
{{- include "nodeward.grant" (list . $access.viewers "nodeward-viewer" "" $reads.cluster) }}
{{- include "nodeward.grant" (list . $access.viewers "nodeward-viewer" .Release.Namespace $reads.own) }}

{{- include "nodeward.grant" (list . $access.requestors "nodeward-requestor" "" (list
  (list true "nodeward.io" "drainrequests" "get list watch create patch delete")
  (list true "nodeward.io" "drainledgers hoststatuses maintenancepools maintenancepauses" "get list watch")
  (list true "" "nodes" "get list")
)) }}
{{- include "nodeward.grant" (list . $access.requestors "nodeward-requestor" .Release.Namespace (list $lease)) }}

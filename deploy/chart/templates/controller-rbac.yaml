{{- $on := dict }}
{{- $writes := dict }}
{{- range $job, $mode := .Values.jobs }}
{{- $_ := set $on $job (ne $mode "disabled") }}
{{- $_ := set $writes $job (eq $mode "enforce") }}
{{- end }}
{{- $hooks := or $on.cidr $on.labels $on.drain }}
{{- $any := or $hooks $on.sriov }}
{{- $brakes := or $hooks $writes.sriov }}
{{- $nfdNamespace := .Values.labels.nfdNamespace | default .Release.Namespace }}
{{- $sriovNamespace := .Values.sriov.namespace | default .Release.Namespace }}

{{- $cluster := list
  (list $any "" "nodes" "list watch")
  (list (or $writes.cidr $writes.labels $writes.drain $writes.sriov) "" "nodes" "patch")
  (list $any "" "events" "create patch")
  (list true "nodeward.io" "hoststatuses" "get list watch create")
  (list true "nodeward.io" "hoststatuses/status" "update")
  (list $any "apiextensions.k8s.io" "customresourcedefinitions" "get")
  (list $any "nodeward.io" "brakeledgers" "get list watch")
  (list $brakes "nodeward.io" "brakeledgers" "create update")
  (list $brakes "nodeward.io" "hoststatuses" "patch")

  (list $on.cidr "networking.k8s.io" "servicecidrs" "list watch")
  (list $on.cidr "networking.x-k8s.io" "clustercidrs" "list watch")
  (list $writes.cidr "networking.x-k8s.io" "clustercidrs" "patch")
  (list $writes.cidr "nodeward.io" "addressledgers" "get list watch create update")

  (list $on.labels "nfd.k8s-sigs.io" "nodefeatures nodefeaturerules nodefeaturegroups" "list watch")
  (list $on.labels "" "namespaces" "list watch")
  (list $writes.labels "" "nodes/status" "patch")

  (list $on.labels "" "persistentvolumes replicationcontrollers" "list")
  (list $on.labels "apps" "deployments statefulsets replicasets" "list")
  (list $on.labels "batch" "jobs cronjobs" "list")
  (list $on.labels "node.k8s.io" "runtimeclasses" "list")
  (list $on.labels "nodeward.io" "maintenancepools" "list")
  (list $on.labels "networking.x-k8s.io" "clustercidrs" "list")
  (list $on.labels "sriovnetwork.openshift.io" "sriovnetworknodepolicies" "list")

  (list (or $on.labels $on.drain) "apps" "daemonsets" "list watch")
  (list (and (or $on.labels $on.sriov) (not $on.drain)) "" "pods" "list")

  (list (or $on.drain $on.sriov) "nodeward.io" "maintenancepools nodestates" "list watch")
  (list (or $writes.drain $writes.sriov) "nodeward.io" "nodestates" "patch")

  (list $on.drain "nodeward.io" "drainrequests" "list watch")
  (list $on.drain "nodeward.io" "maintenancepools/status drainrequests/status" "patch")
  (list $on.drain "" "pods persistentvolumeclaims" "list watch")
  (list $on.drain "storage.k8s.io" "volumeattachments" "list watch")
  (list $on.drain "policy" "poddisruptionbudgets" "list watch")
  (list $writes.drain "" "nodes" "get")
  (list $writes.drain "" "pods/eviction" "create")
  (list $writes.drain "nodeward.io" "drainledgers" "get list watch create update")

  (list $writes.sriov "nodeward.io" "rolloutledgers" "get list watch create update")
}}
{{- range .Values.sandbox.allowReads }}
{{- $kind := splitn "." 2 . }}
{{- $cluster = append $cluster (list $hooks ($kind._1 | default "") $kind._0 "list watch") }}
{{- end }}

{{- $own := list
  (list true "coordination.k8s.io" "leases" "get list watch create update")
  (list (and $any (not $on.labels) (not $on.drain)) "apps" "daemonsets" "list watch")
  (list $hooks "" "configmaps" "list watch create update delete")
  (list $on.sriov "apps" "controllerrevisions" "list watch")
  (list $writes.sriov "apps" "controllerrevisions" "create delete")
}}
{{- $groups := list (list $writes.labels "nfd.k8s-sigs.io" "nodefeaturegroups/status" "patch") }}
{{- $policies := list (list $on.sriov "sriovnetwork.openshift.io" "sriovnetworknodepolicies" "list watch") }}
apiVersion: v1
kind: ServiceAccount
{{ include "nodeward.metadata" (list . "nodeward" .Release.Namespace) }}
{{- include "nodeward.grant" (list . "nodeward" "nodeward" "" $cluster) }}
{{- include "nodeward.grant" (list . "nodeward" "nodeward" .Release.Namespace $own) }}
{{- include "nodeward.grant" (list . "nodeward" "nodeward-labels" $nfdNamespace $groups) }}
{{- include "nodeward.grant" (list . "nodeward" "nodeward-sriov" $sriovNamespace $policies) }}

{{- if .Values.agent.enabled }}
{{- $cluster := list
  (list true "" "nodes" "get")
  (list true "nodeward.io" "nodestates" "list watch create")
  (list true "nodeward.io" "nodestates/status" "patch")
}}
{{- /* Admission may ask for `delete` when an agent takes over from nfd-worker, since the owner changes. The policy below refuses any real deletion. */}}
{{- $features := list (list .Values.agent.discovery "nfd.k8s-sigs.io" "nodefeatures" "list watch create update delete") }}
{{- /* An agent goes on applying its last spec while the job only observes, and then reports a device plugin that it could not restart. */}}
{{- $pods := list (list (ne .Values.jobs.sriov "disabled") "" "pods" (eq .Values.jobs.sriov "enforce" | ternary "get list delete" "get list")) }}
apiVersion: v1
kind: ServiceAccount
{{ include "nodeward.metadata" (list . "nodeward-agent" .Release.Namespace) }}
{{- include "nodeward.grant" (list . "nodeward-agent" "nodeward-agent" "" $cluster) }}
{{- include "nodeward.grant" (list . "nodeward-agent" "nodeward-agent-discovery" (.Values.labels.nfdNamespace | default .Release.Namespace) $features) }}
{{- include "nodeward.grant" (list . "nodeward-agent" "nodeward-agent-sriov" (include "nodeward.devicePluginNamespace" .) $pods) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "nodeward.metadata" (list . "nodeward-agent" "") }}
spec:
  failurePolicy: Fail
  # All that its roles let an agent write.
  matchConstraints:
    resourceRules:
      - {apiGroups: [nodeward.io], apiVersions: ["*"], operations: ["*"], resources: [nodestates, nodestates/status]}
      - {apiGroups: [nfd.k8s-sigs.io], apiVersions: ["*"], operations: ["*"], resources: [nodefeatures]}
      - {apiGroups: [""], apiVersions: ["*"], operations: [DELETE], resources: [pods]}
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:nodeward-agent"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
    - name: resource
      expression: request.resource.resource
  validations:
    - expression: variables.node != ""
      message: an agent must use its pod's token, which names its node
      reason: Forbidden
    - expression: >-
        (variables.resource == "pods" ? oldObject.spec.?nodeName.orValue("") : object.metadata.name) == variables.node
      messageExpression: '"the agent of node " + variables.node + " may write only the objects of that node"'
      reason: Forbidden
    # The label, and not the name, decides which node gets a NodeFeature's labels.
    - expression: >-
        variables.resource != "nodefeatures" ||
        object.metadata.?labels[?"nfd.node.kubernetes.io/node-name"].orValue("") == variables.node
      messageExpression: '"the agent of node " + variables.node + " may publish features only for that node"'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "nodeward.metadata" (list . "nodeward-agent" "") }}
spec:
  policyName: nodeward-agent
  validationActions: [Deny]
{{- end }}

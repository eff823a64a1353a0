{{- $own := .Values.devicePlugin }}
{{- /*
The plugin tells the kubelet that its socket is below /var/lib/kubelet/plugins_registry. With a kubelet that lives
elsewhere, that folder is left out, and the plugin then registers through device-plugins, which never moves.
*/}}
{{- $hasRegistry := eq (clean $own.kubeletDirectory) "/var/lib/kubelet" }}
{{- if $own.enabled }}
apiVersion: v1
kind: ServiceAccount
{{ include "nodeward.metadata" (list . "nodeward-device-plugin" .Release.Namespace) }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "nodeward.metadata" (list . "nodeward-device-plugin" .Release.Namespace) }}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app.kubernetes.io/name: nodeward-device-plugin}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nodeward-device-plugin
        app: sriov-device-plugin
      {{- with include "nodeward.podMetadata" (list . dict) }}{{ replace "\n" "\n      " . }}{{ end }}
    spec:
      serviceAccountName: nodeward-device-plugin
      automountServiceAccountToken: false
      {{- include "nodeward.pod" (list . .Values.agent) | nindent 6 }}
      {{- with .Values.agent.nodeAffinity }}
      affinity:
        nodeAffinity: {{ toJson . }}
      {{- end }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      containers:
        - name: device-plugin
          image: {{ toJson $own.image }}
          # It exits if it has nothing to offer, and the agent writes no file until there is something.
          command:
            - sh
            - -c
            - |
              trap exit TERM
              until [ -s /etc/pcidp/config.json ]; do sleep 1; done
              exec sriovdp --logtostderr
          resources: {{ toJson $own.resources }}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: config, mountPath: /etc/pcidp, readOnly: true}
            - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
            {{- if $hasRegistry }}
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            {{- end }}
            - {name: device-info, mountPath: /var/run/k8s.cni.cncf.io/devinfo/dp}
      volumes:
        - {name: config, hostPath: {path: /run/nodeward/pcidp, type: DirectoryOrCreate}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
        {{- if $hasRegistry }}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        {{- end }}
        - {name: device-info, hostPath: {path: /var/run/k8s.cni.cncf.io/devinfo/dp, type: DirectoryOrCreate}}
{{- end }}

apiVersion: v2
name: nodeward
description: A WebAssembly plugin host for Kubernetes node policies. Plugins propose; the host checks and writes.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
keywords: [node, ipam, labels, drain, sriov, webassembly]

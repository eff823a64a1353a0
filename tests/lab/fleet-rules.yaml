# What a fleet's operators and vendors install between them. The benchmarks and some tests use these.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: cpu}
spec:
  rules:
    - name: vector-units
      labelsTemplate: |
        {{ range .cpu.cpuid }}vector.{{ .Name | lower }}=true
        {{ end }}
      matchFeatures:
        - {feature: cpu.cpuid, matchName: {op: InRegexp, value: ["^AVX4[0-5]$"]}}
    - name: sockets
      labels: {cpu-sockets: "@cpu.topology.socket_count"}
      vars: {is-large: "true"}
      matchFeatures:
        - {feature: cpu.topology, matchExpressions: {socket_count: {op: Gt, value: ["1"]}}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: gpu}
spec:
  rules:
    - name: nvidia
      labels: {example.com/gpu: nvidia}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
            class: {op: In, value: ["0300", "0302"]}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: kernel}
spec:
  rules:
    - name: options
      labelsTemplate: |
        {{ range .kernel.config }}kernel-config.{{ .Name }}={{ .Value }}
        {{ end }}
      matchFeatures:
        - feature: kernel.config
          matchExpressions: {NO_HZ: {op: Exists}, PREEMPT: {op: In, value: ["y", "m"]}}
    - name: recent
      labels: {kernel-recent: "true"}
      matchFeatures:
        - {feature: kernel.version, matchExpressions: {full: {op: Ge, type: version, value: ["6.1"]}}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: network}
spec:
  rules:
    - name: fast
      labels: {network-fast: "true"}
      matchFeatures:
        - {feature: network.device, matchExpressions: {speed: {op: Ge, value: ["50000"]}}}
    - name: passthrough
      labels: {network-passthrough: "true"}
      matchAny:
        - matchFeatures:
            - {feature: kernel.loadedmodule, matchExpressions: {igb_uio: {op: Exists}}}
        - matchFeatures:
            - {feature: kernel.loadedmodule, matchExpressions: {vfio_pci: {op: Exists}}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: pci}
spec:
  rules:
    - name: devices
      labelsTemplate: |
        {{ range .pci.device }}pci-{{ .class }}_{{ .vendor }}.present=true
        {{ end }}
      matchFeatures:
        - {feature: pci.device, matchExpressions: {class: {op: InRegexp, value: ["^0[23]"]}}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: system}
spec:
  rules:
    - name: release
      labels: {os-id: "@system.osrelease.ID", os-version: "@system.osrelease.VERSION_ID"}
      annotations: {example.com/inventory: counted}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: tiers}
spec:
  rules:
    - name: large
      labels: {example.com/tier: large}
      matchFeatures:
        - {feature: rule.matched, matchExpressions: {is-large: {op: IsTrue}}}
        - {feature: memory.numa, matchExpressions: {is_numa: {op: IsTrue}}}

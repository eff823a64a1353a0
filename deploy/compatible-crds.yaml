# This file is made by `cargo xtask generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustercidrs.networking.x-k8s.io
spec:
  group: networking.x-k8s.io
  names:
    kind: ClusterCIDR
    plural: clustercidrs
    singular: clustercidr
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.ipv4
      name: IPv4
      type: string
    - jsonPath: .spec.ipv6
      name: IPv6
      type: string
    - jsonPath: .spec.perNodeHostBits
      name: Host bits
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A range from which nodes get pod CIDRs.
        properties:
          spec:
            description: A range from which nodes get pod CIDRs.
            properties:
              ipv4:
                description: The IPv4 range, such as 10.244.0.0/16. Give this, ipv6 or both.
                nullable: true
                type: string
              ipv6:
                description: The IPv6 range, such as fd00:10::/104.
                nullable: true
                type: string
              nodeSelector:
                description: The nodes that the range is for. Without one, it is a fallback for every node.
                nullable: true
                properties:
                  nodeSelectorTerms:
                    description: Required. A list of node selector terms. The terms are ORed.
                    items:
                      description: >-
                        A null or empty node selector term matches no objects. The requirements of them
                        are ANDed. The TopologySelectorTerm type implements a subset of the
                        NodeSelectorTerm.
                      properties:
                        matchExpressions:
                          description: A list of node selector requirements by node's labels.
                          items:
                            description: >-
                              A node selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: The label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  Represents a key's relationship to a set of values. Valid operators are In,
                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                type: string
                              values:
                                description: >-
                                  An array of string values. If the operator is In or NotIn, the values array
                                  must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                  be empty. If the operator is Gt or Lt, the values array must have a single
                                  element, which will be interpreted as an integer. This array is replaced during a
                                  strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchFields:
                          description: A list of node selector requirements by node's fields.
                          items:
                            description: >-
                              A node selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: The label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  Represents a key's relationship to a set of values. Valid operators are In,
                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                type: string
                              values:
                                description: >-
                                  An array of string values. If the operator is In or NotIn, the values array
                                  must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                  be empty. If the operator is Gt or Lt, the values array must have a single
                                  element, which will be interpreted as an integer. This array is replaced during a
                                  strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                      type: object
                    type: array
                required:
                - nodeSelectorTerms
                type: object
              perNodeHostBits:
                description: >-
                  The size of a node's block in both families, at least 4. 8 gives a /24 and a
                  /120.
                format: int32
                type: integer
            required:
            - perNodeHostBits
            type: object
        required:
        - spec
        title: ClusterCIDR
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: network-attachment-definitions.k8s.cni.cncf.io
spec:
  group: k8s.cni.cncf.io
  names:
    kind: NetworkAttachmentDefinition
    plural: network-attachment-definitions
    shortNames:
    - net-attach-def
    singular: network-attachment-definition
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A further network for pods, which Multus attaches.
        properties:
          spec:
            properties:
              config:
                description: The CNI configuration, as JSON.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: NetworkAttachmentDefinition
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeature
    plural: nodefeatures
    singular: nodefeature
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What one publisher has found on one node.
        properties:
          spec:
            properties:
              features:
                description: >-
                  Each kind is a map from a feature's name, such as kernel.config, to its
                  elements.
                nullable: true
                properties:
                  attributes:
                    additionalProperties:
                      properties:
                        elements:
                          additionalProperties:
                            type: string
                          nullable: true
                          type: object
                      type: object
                    nullable: true
                    type: object
                  flags:
                    additionalProperties:
                      properties:
                        elements:
                          additionalProperties:
                            type: object
                          nullable: true
                          type: object
                      type: object
                    nullable: true
                    type: object
                  instances:
                    additionalProperties:
                      properties:
                        elements:
                          items:
                            properties:
                              attributes:
                                additionalProperties:
                                  type: string
                                nullable: true
                                type: object
                            type: object
                          nullable: true
                          type: array
                      type: object
                    nullable: true
                    type: object
                type: object
              labels:
                additionalProperties:
                  type: string
                description: Labels to put on the node.
                nullable: true
                type: object
            type: object
        required:
        - spec
        title: NodeFeature
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturegroups.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeatureGroup
    plural: nodefeaturegroups
    shortNames:
    - nfg
    singular: nodefeaturegroup
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The nodes that match any of a list of rules.
        properties:
          spec:
            properties:
              featureGroupRules:
                items:
                  properties:
                    matchAny:
                      items:
                        properties:
                          matchFeatures:
                            items:
                              properties:
                                feature:
                                  type: string
                                matchExpressions:
                                  additionalProperties:
                                    properties:
                                      op:
                                        enum:
                                        - In
                                        - NotIn
                                        - InRegexp
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Ge
                                        - Lt
                                        - Le
                                        - GtLt
                                        - GeLe
                                        - IsTrue
                                        - IsFalse
                                        type: string
                                      type:
                                        description: With "version", comparisons are of versions and not of integers.
                                        nullable: true
                                        type: string
                                      value:
                                        items:
                                          type: string
                                        nullable: true
                                        type: array
                                    required:
                                    - op
                                    type: object
                                  description: By the name of an element.
                                  nullable: true
                                  type: object
                                matchName:
                                  description: Applies to the names of the elements.
                                  nullable: true
                                  properties:
                                    op:
                                      enum:
                                      - In
                                      - NotIn
                                      - InRegexp
                                      - Exists
                                      - DoesNotExist
                                      - Gt
                                      - Ge
                                      - Lt
                                      - Le
                                      - GtLt
                                      - GeLe
                                      - IsTrue
                                      - IsFalse
                                      type: string
                                    type:
                                      description: With "version", comparisons are of versions and not of integers.
                                      nullable: true
                                      type: string
                                    value:
                                      items:
                                        type: string
                                      nullable: true
                                      type: array
                                  required:
                                  - op
                                  type: object
                              required:
                              - feature
                              type: object
                            type: array
                        required:
                        - matchFeatures
                        type: object
                      nullable: true
                      type: array
                    matchFeatures:
                      items:
                        properties:
                          feature:
                            type: string
                          matchExpressions:
                            additionalProperties:
                              properties:
                                op:
                                  enum:
                                  - In
                                  - NotIn
                                  - InRegexp
                                  - Exists
                                  - DoesNotExist
                                  - Gt
                                  - Ge
                                  - Lt
                                  - Le
                                  - GtLt
                                  - GeLe
                                  - IsTrue
                                  - IsFalse
                                  type: string
                                type:
                                  description: With "version", comparisons are of versions and not of integers.
                                  nullable: true
                                  type: string
                                value:
                                  items:
                                    type: string
                                  nullable: true
                                  type: array
                              required:
                              - op
                              type: object
                            description: By the name of an element.
                            nullable: true
                            type: object
                          matchName:
                            description: Applies to the names of the elements.
                            nullable: true
                            properties:
                              op:
                                enum:
                                - In
                                - NotIn
                                - InRegexp
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Ge
                                - Lt
                                - Le
                                - GtLt
                                - GeLe
                                - IsTrue
                                - IsFalse
                                type: string
                              type:
                                description: With "version", comparisons are of versions and not of integers.
                                nullable: true
                                type: string
                              value:
                                items:
                                  type: string
                                nullable: true
                                type: array
                            required:
                            - op
                            type: object
                        required:
                        - feature
                        type: object
                      nullable: true
                      type: array
                    name:
                      type: string
                    vars:
                      additionalProperties:
                        type: string
                      nullable: true
                      type: object
                    varsTemplate:
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
            required:
            - featureGroupRules
            type: object
          status:
            nullable: true
            properties:
              nodes:
                default: []
                items:
                  properties:
                    name:
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: NodeFeatureGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturerules.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeatureRule
    plural: nodefeaturerules
    shortNames:
    - nfr
    singular: nodefeaturerule
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Rules that turn features into labels, annotations, taints and extended
          resources.
        properties:
          spec:
            properties:
              rules:
                description: They run in order, and a later one wins.
                items:
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      nullable: true
                      type: object
                    extendedResources:
                      additionalProperties:
                        type: string
                      nullable: true
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      nullable: true
                      type: object
                    labelsTemplate:
                      description: A Go template that prints one key=value on each line.
                      nullable: true
                      type: string
                    matchAny:
                      description: One must match.
                      items:
                        properties:
                          matchFeatures:
                            items:
                              properties:
                                feature:
                                  type: string
                                matchExpressions:
                                  additionalProperties:
                                    properties:
                                      op:
                                        enum:
                                        - In
                                        - NotIn
                                        - InRegexp
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Ge
                                        - Lt
                                        - Le
                                        - GtLt
                                        - GeLe
                                        - IsTrue
                                        - IsFalse
                                        type: string
                                      type:
                                        description: With "version", comparisons are of versions and not of integers.
                                        nullable: true
                                        type: string
                                      value:
                                        items:
                                          type: string
                                        nullable: true
                                        type: array
                                    required:
                                    - op
                                    type: object
                                  description: By the name of an element.
                                  nullable: true
                                  type: object
                                matchName:
                                  description: Applies to the names of the elements.
                                  nullable: true
                                  properties:
                                    op:
                                      enum:
                                      - In
                                      - NotIn
                                      - InRegexp
                                      - Exists
                                      - DoesNotExist
                                      - Gt
                                      - Ge
                                      - Lt
                                      - Le
                                      - GtLt
                                      - GeLe
                                      - IsTrue
                                      - IsFalse
                                      type: string
                                    type:
                                      description: With "version", comparisons are of versions and not of integers.
                                      nullable: true
                                      type: string
                                    value:
                                      items:
                                        type: string
                                      nullable: true
                                      type: array
                                  required:
                                  - op
                                  type: object
                              required:
                              - feature
                              type: object
                            type: array
                        required:
                        - matchFeatures
                        type: object
                      nullable: true
                      type: array
                    matchFeatures:
                      description: All must match.
                      items:
                        properties:
                          feature:
                            type: string
                          matchExpressions:
                            additionalProperties:
                              properties:
                                op:
                                  enum:
                                  - In
                                  - NotIn
                                  - InRegexp
                                  - Exists
                                  - DoesNotExist
                                  - Gt
                                  - Ge
                                  - Lt
                                  - Le
                                  - GtLt
                                  - GeLe
                                  - IsTrue
                                  - IsFalse
                                  type: string
                                type:
                                  description: With "version", comparisons are of versions and not of integers.
                                  nullable: true
                                  type: string
                                value:
                                  items:
                                    type: string
                                  nullable: true
                                  type: array
                              required:
                              - op
                              type: object
                            description: By the name of an element.
                            nullable: true
                            type: object
                          matchName:
                            description: Applies to the names of the elements.
                            nullable: true
                            properties:
                              op:
                                enum:
                                - In
                                - NotIn
                                - InRegexp
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Ge
                                - Lt
                                - Le
                                - GtLt
                                - GeLe
                                - IsTrue
                                - IsFalse
                                type: string
                              type:
                                description: With "version", comparisons are of versions and not of integers.
                                nullable: true
                                type: string
                              value:
                                items:
                                  type: string
                                nullable: true
                                type: array
                            required:
                            - op
                            type: object
                        required:
                        - feature
                        type: object
                      nullable: true
                      type: array
                    name:
                      type: string
                    taints:
                      items:
                        properties:
                          effect:
                            description: NoSchedule, PreferNoSchedule or NoExecute.
                            type: string
                          key:
                            type: string
                          timeAdded:
                            nullable: true
                            type: string
                          value:
                            nullable: true
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      nullable: true
                      type: array
                    vars:
                      additionalProperties:
                        type: string
                      description: Later rules see these in the feature rule.matched. They never reach the node.
                      nullable: true
                      type: object
                    varsTemplate:
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
            required:
            - rules
            type: object
        required:
        - spec
        title: NodeFeatureRule
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sriovnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovNetwork
    plural: sriovnetworks
    singular: sriovnetwork
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A network that pods join with a VF. It becomes a NetworkAttachmentDefinition of
          the same name.
        properties:
          spec:
            properties:
              capabilities:
                description: "JSON such as {\"mac\": true}."
                nullable: true
                type: string
              ipam:
                description: The IPAM configuration, as JSON.
                nullable: true
                type: string
              linkState:
                nullable: true
                pattern: ^(auto|enable|disable)$
                type: string
              logFile:
                nullable: true
                type: string
              logLevel:
                description: The CNI plugin's log level. By default, info.
                nullable: true
                type: string
              maxTxRate:
                description: In Mbit/s.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              metaPlugins:
                description: >-
                  The configurations of chained CNI plugins, as JSON objects with commas between
                  them.
                nullable: true
                type: string
              minTxRate:
                description: In Mbit/s.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              networkNamespace:
                description: Where the definition goes. Only a network in the policies' namespace may set it.
                nullable: true
                type: string
              resourceName:
                description: The resourceName of the policies that make its VFs.
                type: string
              spoofChk:
                nullable: true
                pattern: ^(on|off)$
                type: string
              trust:
                nullable: true
                pattern: ^(on|off)$
                type: string
              vlan:
                format: int64
                maximum: 4094.0
                minimum: 0.0
                nullable: true
                type: integer
              vlanProto:
                nullable: true
                pattern: ^802\.1(q|Q|ad|AD)$
                type: string
              vlanQoS:
                format: int64
                maximum: 7.0
                minimum: 0.0
                nullable: true
                type: integer
            required:
            - resourceName
            type: object
        required:
        - spec
        title: SriovNetwork
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sriovnetworknodepolicies.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovNetworkNodePolicy
    plural: sriovnetworknodepolicies
    singular: sriovnetworknodepolicy
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: The VFs that some NICs of some nodes are to have.
        properties:
          spec:
            properties:
              bridge:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deviceType:
                description: netdevice, the default, or vfio-pci.
                nullable: true
                type: string
              eSwitchMode:
                description: nodeward supports only legacy.
                nullable: true
                type: string
              excludeTopology:
                nullable: true
                type: boolean
              externallyManaged:
                description: Someone else makes the VFs.
                nullable: true
                type: boolean
              isRdma:
                nullable: true
                type: boolean
              linkType:
                description: nodeward supports only eth.
                nullable: true
                type: string
              mtu:
                format: int64
                nullable: true
                type: integer
              needVhostNet:
                nullable: true
                type: boolean
              nicSelector:
                description: A NIC must match every field that is given, and one item of each list.
                properties:
                  deviceID:
                    nullable: true
                    type: string
                  netFilter:
                    description: nodeward refuses it.
                    nullable: true
                    type: string
                  pfNames:
                    description: Such as eth0, or eth0#2-5 for some of its VFs.
                    items:
                      type: string
                    nullable: true
                    type: array
                  rootDevices:
                    description: PCI addresses.
                    items:
                      type: string
                    nullable: true
                    type: array
                  vendor:
                    description: Such as 8086.
                    nullable: true
                    type: string
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have. {} selects every node.
                type: object
              numVfs:
                format: int64
                type: integer
              priority:
                description: From 0, which wins, to 99, the default.
                format: int64
                nullable: true
                type: integer
              resourceName:
                description: What pods request, after the prefix.
                type: string
              vdpaType:
                description: nodeward refuses these two.
                nullable: true
                type: string
            required:
            - nicSelector
            - nodeSelector
            - numVfs
            - resourceName
            type: object
        required:
        - spec
        title: SriovNetworkNodePolicy
        type: object
    served: true
    storage: true

# What the cidr job may do. `cargo xtask generate` copies this into the chart.
hooks: [cidr]
observe:
  - {group: networking.k8s.io, resources: servicecidrs, verbs: list watch}
  - {group: networking.x-k8s.io, resources: clustercidrs, verbs: list watch}
enforce:
  - {group: "", resources: nodes, verbs: patch}
  - {group: networking.x-k8s.io, resources: clustercidrs, verbs: patch}
  - {group: nodeward.io, resources: addressledgers, verbs: get list watch create update}

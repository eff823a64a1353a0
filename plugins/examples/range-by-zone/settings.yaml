# The label that names the zone, on Nodes and on ClusterCIDRs alike.
zoneLabel: topology.kubernetes.io/zone
# Whether a node may use a range that has no zone, when its own zone has no room.
fallback: false

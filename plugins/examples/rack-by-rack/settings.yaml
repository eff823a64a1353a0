# The node label whose value is the rack. Nodes without it count as one more rack.
rackLabel: topology.kubernetes.io/rack

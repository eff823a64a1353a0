# The entry of reads.yaml whose objects must all be healthy. If it finds none, nodes wait.
read: ceph
# Where an object reports its health: keys joined by dots.
field: status.ceph.health
# The values that count as healthy.
healthy: [HEALTH_OK]

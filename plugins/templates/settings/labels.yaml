# A node with at least this many CPUs is large.
minCpus: 32

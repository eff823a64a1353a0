# Pods of one namespace that have the same value of this label are the members of one quorum.
quorumLabel: example.com/quorum
# The least number of members that a whole quorum has. A member that waits for the scheduler is on no
# node, so this is how the policy knows that one is missing.
size: 3

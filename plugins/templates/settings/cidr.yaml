# The names of ranges that no new node gets a block from.
avoid: []

# A node is unfit while this condition is True.
condition: KernelDeadlock

# Settings for builtin:cel, as a labels policy. An expression that gives null sets no label.
labels:
  example.com/kernel: 'version(node.kernelVersion) >= version("6.8") ? "current" : "old"'
  # node-problem-detector sets this condition, and a node that it does not run on lacks it.
  example.com/kernel-deadlock: 'node.conditions[?"KernelDeadlock"].orValue("False") == "True" ? "true" : null'

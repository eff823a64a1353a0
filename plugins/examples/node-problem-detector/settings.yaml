# Settings for builtin:cel, as a node-health policy. node-problem-detector sets these conditions, and
# True is bad. A node on which it does not run has none of them, and is fit.
unfit:
  - when: node.conditions[?"KernelDeadlock"].orValue("") == "True"
    reason: a task has hung in the kernel
  - when: '["ReadonlyFilesystem", "XfsShutdown"].exists(it, node.conditions[?it].orValue("") == "True")'
    reason: a file system can no longer be written
  - when: node.conditions[?"CperHardwareErrorFatal"].orValue("") == "True"
    reason: the firmware has reported a fatal hardware error
  - when: '["ContainerRuntimeUnhealthy", "FrequentContainerdRestart"].exists(it, node.conditions[?it].orValue("") == "True")'
    reason: the container runtime keeps failing
  - when: '["KubeletUnhealthy", "FrequentKubeletRestart"].exists(it, node.conditions[?it].orValue("") == "True")'
    reason: the kubelet keeps failing

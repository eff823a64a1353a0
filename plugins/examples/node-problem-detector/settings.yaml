# Settings for builtin:cel, as a node-health policy. node-problem-detector sets these conditions, and
# True is bad. On a node where it does not report one, that one reads as Unknown.
unfit:
  - when: node.conditions["KernelDeadlock"] == "True"
    reason: a task has hung in the kernel
  - when: node.conditions["ReadonlyFilesystem"] == "True" || node.conditions["XfsShutdown"] == "True"
    reason: a file system can no longer be written
  - when: node.conditions["CperHardwareErrorFatal"] == "True"
    reason: the firmware has reported a fatal hardware error
  - when: node.conditions["ContainerRuntimeUnhealthy"] == "True" || node.conditions["FrequentContainerdRestart"] == "True"
    reason: the container runtime keeps failing
  - when: node.conditions["KubeletUnhealthy"] == "True" || node.conditions["FrequentKubeletRestart"] == "True"
    reason: the kubelet keeps failing

# Settings for builtin:cel, as a drain-order policy. Versions compare by number, so 1.9 is before 1.30.
orderBy: version(node.kubeletVersion)

name: numa-aligned
hook: labels
language: rust

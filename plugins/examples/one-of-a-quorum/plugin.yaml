name: one-of-a-quorum
hook: drain-order
language: rust

name: storage-healthy
hook: drain-order
language: rust

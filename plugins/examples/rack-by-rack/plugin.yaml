name: rack-by-rack
hook: drain-order
language: rust

name: range-by-zone
hook: cidr
language: js

name: young-jobs
hook: drain-order
language: python

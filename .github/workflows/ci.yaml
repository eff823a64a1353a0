name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # .ci/run installs the rest, and is written for Debian 12.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # A test installs from this repository, and cargo cannot fetch from a shallow one.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # The suites that boot nodes need cgroup v1, which GitHub's own runners lack.
    runs-on: ${{ vars.CGROUP_V1_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 120
    container:
      image: rust:1.95-bookworm
      # The lab makes namespaces, mounts and loop devices.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: rustup component add clippy rustfmt
      - if: vars.CGROUP_V1_RUNNER
        run: .ci/run
      - if: ${{ !vars.CGROUP_V1_RUNNER }}
        run: .ci/run cloud s3store addons etcd

  release:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    # The program needs a C library at least as new as this image's.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/release dist
      - uses: actions/upload-artifact@v4
        with:
          name: kopstack-${{ runner.arch }}
          path: dist/

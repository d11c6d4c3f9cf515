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
        run: .ci/run cloud store ovn addons etcd

  # What a new user gets: Ubuntu 24.04, Cilium, and every program as its publisher built it.
  default-cluster:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    env:
      LAB_UPSTREAM: /var/tmp/upstream
      LAB_IMAGE: /var/tmp/ubuntu/ubuntu-24.04-server-cloudimg-amd64.img
      LAB_LAUNCHER: kvm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: apt-get update && apt-get install --yes jq skopeo
      - run: tests/lab/run install
      - run: cargo test --workspace --locked --no-run --test scenarios
      - name: Fetch what the default cluster needs
        shell: bash
        env:
          KOPS_STATE_STORE: file:///var/tmp/drafts
          KOPS_CLUSTER_NAME: default.k8s.local
        run: |
          export PATH=$PWD/target/debug:$PATH:/var/tmp/kopstack-lab/nodes/parts/conda/bin
          kopstack create cluster --zones a --image any --dry-run \
            --set spec.snapshotController.enabled=true --set spec.nodeProblemDetector.enabled=true |
            kopstack create -f -
          kopstack get assets --render -o json | tests/lab/nodes/fill "$LAB_UPSTREAM"
      - name: Fetch Ubuntu
        shell: bash
        run: |
          mkdir -p "${LAB_IMAGE%/*}" && cd "${LAB_IMAGE%/*}"
          release=https://cloud-images.ubuntu.com/releases/noble/release
          curl -fsSL --retry 5 -O "$release/${LAB_IMAGE##*/}" -O "$release/SHA256SUMS"
          sha256sum --check --ignore-missing SHA256SUMS
      - run: tests/lab/run guests cilium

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

name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: clippy, rustfmt
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the sandbox use namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run

  other:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-15
            tests: --tests
          # The tests in tests/ drive a POSIX shell.
          - os: windows-2025
            tests: --lib
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
      - run: cargo test --locked ${{ matrix.tests }}
      - run: cargo run --locked -- tool run shell '{"command":"echo hello"}' --yes
        shell: bash

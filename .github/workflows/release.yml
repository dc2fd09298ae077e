name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  extras:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: .ci/notes "$GITHUB_REF_NAME"
      - uses: dtolnay/rust-toolchain@1.95.0
      - run: sudo apt-get update && sudo apt-get install -y help2man
      - run: cargo build --locked && .ci/extras target/debug/troop extras
      - uses: actions/upload-artifact@v4
        with:
          name: extras
          path: extras

  installs:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: dtolnay/rust-toolchain@1.95.0
      - name: Let the sandbox use namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/installs

  archive:
    needs: extras
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-arm64 }
          - { os: macos-15, name: macos-arm64 }
          - { os: macos-15-intel, name: macos-x86_64 }
          - { os: windows-2025, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    env:
      FOLDER: troop-${{ github.ref_name }}-${{ matrix.name }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: actions/download-artifact@v4
        with:
          name: extras
          path: ${{ env.FOLDER }}
      - run: cargo build --release --locked
      - name: Pack
        run: |
          mkdir archives
          if [ "$RUNNER_OS" = Windows ]; then
            cp target/release/troop.exe "$FOLDER"
            7z a "archives/$FOLDER.zip" "$FOLDER"
          else
            cp target/release/troop "$FOLDER"
            tar -czf "archives/$FOLDER.tar.gz" "$FOLDER"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.name }}
          path: archives

  publish:
    needs: [archive, installs]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          merge-multiple: true
          path: archives
      - run: cd archives && sha256sum troop-* >SHA256SUMS
      - run: .ci/notes "$GITHUB_REF_NAME" | gh release create "$GITHUB_REF_NAME" archives/* --notes-file -
        env:
          GH_TOKEN: ${{ github.token }}

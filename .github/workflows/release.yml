name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      matrix:
        # The oldest Ubuntu that is supported, since the demo is played there.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/archive "$(rustc --print host-tuple)"
      - name: Check the version, and play the demo from the archive
        run: |
          tar -xzf target/archives/*.tar.gz -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"/tabmesh-*/
          test "$(./tabmesh --version)" = "tabmesh ${GITHUB_REF_NAME#v}"
          ./tabmesh demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/archives/*.tar.gz

  try:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # Privileged, for the namespaces.
    container:
      image: debian:bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: apt-get update && apt-get install --yes --no-install-recommends iproute2 mmdebstrap
      - run: .ci/try-archives ./*-x86_64-unknown-linux-gnu.tar.gz ./*-aarch64-unknown-linux-gnu.tar.gz

  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

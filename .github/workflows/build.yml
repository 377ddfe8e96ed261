name: Test and package

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Debian, because xtask takes Godot, its export templates and a software GPU from there.
  test:
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "*"
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs
          path: target/logs

  library:
    strategy:
      fail-fast: false
      matrix:
        platform: [linux.x86_64, linux.arm64, windows.x86_64, macos, android.arm64]
    # Apple's own linker makes the Mac's library. Ubuntu has an NDK, and names it in $ANDROID_NDK_HOME.
    runs-on: ${{ matrix.platform == 'macos' && 'macos-15' || 'ubuntu-24.04' }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.platform }}
      - run: cargo xtask package --platform ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: library-${{ matrix.platform }}
          path: target/package/addons/compute_nodes/bin
          if-no-files-found: error

  package:
    needs: [test, library]
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: library-*
          merge-multiple: true
          path: libraries
      - run: cargo xtask package --prebuilt libraries
      - name: Try the zip in an empty project and in an exported game
        run: |
          cargo xtask test --shipped --zip target/package/*.zip install/zip
          cargo xtask test --shipped --zip target/package/*.zip --config game-release
      - uses: actions/upload-artifact@v4
        with:
          name: compute_nodes
          path: target/package/*.zip
          if-no-files-found: error

  # The zip that users get, in Godot's own builds. Windows has no GPU here, so Direct3D 12 runs on WARP.
  elsewhere:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: windows-2025, godot: 4.6.3, config: headless }
          - { runner: windows-2025, godot: 4.6.3, config: d3d12 }
          - { runner: macos-15, godot: 4.6.3, config: headless }
          - { runner: macos-15, godot: 4.6.3, config: metal }
          - { runner: ubuntu-24.04, godot: 4.4.1, config: forward }
          - { runner: ubuntu-24.04, godot: 4.5.1, config: forward }
          - { runner: ubuntu-24.04, godot: 4.7.0, config: forward }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes mesa-vulkan-drivers xvfb
      - uses: chickensoft-games/setup-godot@v2
        with:
          version: ${{ matrix.godot }}
          use-dotnet: false
      - uses: actions/download-artifact@v4
        with:
          name: compute_nodes
          path: download
      - run: cargo xtask test --godot-only --config ${{ matrix.config }} --zip download/*.zip
        shell: bash
      # Without `env -u CI`, the Rust tests would insist on spirv-val.
      - if: matrix.config == 'headless'
        run: env -u CI cargo xtask test --rust-only
        shell: bash
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs-${{ matrix.runner }}-${{ matrix.godot }}-${{ matrix.config }}
          path: target/logs

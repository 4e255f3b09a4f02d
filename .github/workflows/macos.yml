name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        # Apple silicon, and Intel.
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install 1.94.0 --profile minimal && rustup default 1.94.0
      - name: Try the sandbox
        run: cargo run --locked --bin launcher -- doctor
      - name: Test
        run: cargo test --locked --workspace --no-fail-fast -- --skip through_proc
      - name: Show what Seatbelt denied
        if: failure()
        run: log show --last 30m --style compact --predicate 'sender == "Sandbox"'

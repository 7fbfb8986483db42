name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # The scripts install Debian 12's packages.
    container:
      image: debian:12
      options: --shm-size 1g
    timeout-minutes: 180
    steps:
      - name: Install what the checkout needs
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/ipusim
          key: debian-12-${{ github.sha }}
          restore-keys: debian-12-
      - run: .ci/run
        env:
          PIP_NO_CACHE_DIR: "1"

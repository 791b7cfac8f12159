# Builds and tries the packages of every platform, and keeps them as the run's artifacts. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # This one also builds what all platforms share: the plugins, and the npm package that picks.
  first:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup default stable && rustup update stable
      - run: scripts/package
      - run: scripts/check-package
      - uses: actions/upload-artifact@v4
        with:
          name: ubuntu-24.04
          path: dist/

  others:
    needs: first
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v5
        with:
          name: ubuntu-24.04
          path: first
      - run: rustup default stable && rustup update stable
      - run: scripts/package --plugins-from first/*.whl
      - run: cp first/witfold-[0-9]*.tgz dist/ && scripts/check-package
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/

# One abi3 wheel for each platform, serving Python 3.11 and later. docs/reference/design.md says which have been tested.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-15, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install cibuildwheel
      - run: cibuildwheel --output-dir wheels
        env:
          CIBW_BUILD: cp311-* cp313-*
          CIBW_ARCHS: auto64
          CIBW_SKIP: "*musllinux*" # google-re2 has no wheel for musl
          CIBW_TEST_COMMAND: >-
            python -c "import contextkit.vsa; assert contextkit.vsa.backend() != 'numpy'" && contextkit demo
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheels/*.whl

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
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      # .ci/run installs Debian's browsers, as root. Ubuntu has no firefox-esr, and its chromium is a snap.
      image: python:3.11-bookworm
      # Ray and Chromium need shared memory, and tests that kill a process need it to be reaped.
      options: --init --shm-size=4g
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          post-cleanup: none
      - name: Lint and test
        run: .ci/run
        env:
          HOME: /root # Firefox will not run as root in a home that another user owns
          TORCH_INDEX: https://download.pytorch.org/whl/cpu # PyPI's build brings gigabytes of CUDA

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the packaging check installs from this clone's git URL
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Fetch the published policies and URDF files (see CONTRIBUTING.md)
        run: curl --fail --silent --show-error --location "$TEST_DATA_URL" | tar -xz -C "$RUNNER_TEMP"
        shell: bash
        env:
          TEST_DATA_URL: ${{ vars.TEST_DATA_URL }}
      - run: .ci/run
        env:
          PRETRAINED_POLICIES: ${{ runner.temp }}/policies
          WILD_FILES: ${{ runner.temp }}/wild
      - uses: actions/upload-artifact@v4
        with:
          name: docs-site
          path: build/site

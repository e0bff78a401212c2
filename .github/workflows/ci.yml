name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Debian, because Ubuntu has Chromium only as a snap.
    container:
      image: debian:12
      # The tests start real sandboxes, which make namespaces and cgroups of their own.
      options: --privileged --init
      # Podman cannot keep its images on the container's overlay file system.
      volumes:
        - /var/lib/containers
    steps:
      # Without git, the checkout would be a plain archive.
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

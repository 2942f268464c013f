# Builds the wheels and packages of a tag, and keeps them with the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    container: python:3.12-bookworm  # Debian 12, with its own Python 3.11 in /usr/bin
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/wheel /usr/bin/python3 python3.12
      - run: scripts/package
      - name: Try the wheel outside the checkout
        working-directory: /tmp
        run: |
          pip install --no-index --find-links "$GITHUB_WORKSPACE/build/packages" rooftree
          rooftree floor llama-3.1-8b --machine h100-sxm
          python -c 'import rooftree; print(rooftree.profile(context=8))'
      - uses: actions/upload-artifact@v4
        with:
          name: rooftree
          path: build/packages/rooftree*

name: Stand-in for actions/checkout
description: A clone of the test's repository, of one commit or of every branch's history.
inputs:
  ref: { required: true }
  fetch-depth: { default: "1" }
  submodules: { default: "false" }
  persist-credentials: { required: true }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref }}
        SUBMODULES: ${{ inputs.submodules }}
        DEPTH: ${{ inputs.fetch-depth }}
      run: |
        git init -q .
        git remote add origin "file://$FAKE_GITHUB/origin.git"
        if [[ $DEPTH == 0 ]]; then
          git fetch -q origin
          git fetch -q origin "$REF"
        else
          git fetch -q --depth="$DEPTH" origin "$REF"
        fi
        git checkout -q --detach FETCH_HEAD
        if [[ $SUBMODULES == recursive ]]; then
          git -c protocol.file.allow=always submodule --quiet update --init --recursive
        fi

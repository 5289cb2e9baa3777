name: Stand-in for actions/download-artifact
description: Copies a folder, of this run or of the one before it.
inputs:
  name: { required: true }
  path: { required: true }
  run-id: { required: false }
  github-token: { required: false }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        RUN: ${{ inputs.run-id }}
      run: cp -r "$FAKE_GITHUB/${RUN:+earlier-}artifacts/$NAME" "$FOLDER"

name: Stand-in for actions/upload-artifact
description: Copies a folder, because act's own artifact server refuses the real action.
inputs:
  name: { required: true }
  path: { required: true }
  overwrite: { default: "false" }
  if-no-files-found: { required: false }
  include-hidden-files: { required: false }
  retention-days: { required: false }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        OVERWRITE: ${{ inputs.overwrite }}
      run: |
        [[ -d $FOLDER ]] || exit 0
        if [[ $OVERWRITE == true ]]; then rm -rf "$FAKE_GITHUB/artifacts/$NAME"; fi
        mkdir "$FAKE_GITHUB/artifacts/$NAME"
        cp -r "$FOLDER"/. "$FAKE_GITHUB/artifacts/$NAME"

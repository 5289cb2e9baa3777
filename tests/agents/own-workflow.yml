# A workflow as a user would write it from the manual's contract, with only what that requires.
name: Our agent
run-name: ${{ inputs.marker }}
on:
  workflow_dispatch:
    inputs:
      marker: { type: string, required: true }
      issue_number: { type: string, required: true }
      branch: { type: string, required: true }
      prompt: { type: string, required: true }
      model: { type: string, required: false }
jobs:
  agent:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with: { ref: "${{ github.sha }}", persist-credentials: true }
      - env:
          BRANCH: ${{ inputs.branch }}
          ISSUE: ${{ inputs.issue_number }}
          TOKEN: ${{ github.token }}
        run: |
          echo two > app.txt
          git -c user.name=bot -c user.email=bot@example.com commit -qam "Say two"
          git push -q origin "HEAD:refs/heads/$BRANCH"
          jq -n '{title: "Say two", head: env.BRANCH, base: "main", body: ("Closes #" + env.ISSUE)}' |
            curl --fail --silent --header "Authorization: Bearer $TOKEN" --json @- "$GITHUB_API_URL/repos/acme/app/pulls"

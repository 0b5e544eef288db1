name: omega-pipeline
description: Runs omega-pipeline with access to the Actions cache, which a `run:` step does not have.
inputs:
  args:
    description: The command's arguments. Quotes work as in a shell, but nothing is expanded.
    required: true
  working-directory:
    description: Where to run it.
    default: .
  if-missing:
    description: Adds --if-missing to the arguments. With `warn`, a baseline that no store has is a warning and not a failure.
  token:
    description: Given to the command as GITHUB_TOKEN. It lists and deletes cache entries.
    default: ${{ github.token }}
runs:
  using: node24
  main: action/main.js

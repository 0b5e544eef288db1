# Save as .github/workflows/e3sm-gh.yml, with pipeline.yaml at the top of the checkout, and fill in OWNER and REF.
name: e3sm-gh

on:
  pull_request:
    paths: ["**", "!**.md", "!docs/**", "!**/docs/**", "!.github/**", .github/workflows/e3sm-gh.yml]
  schedule:
    - cron: 0 8 * * *
  workflow_dispatch:
    inputs:
      bless:
        description: Make this run's answers the baselines (master only)
        type: boolean
        default: false

# Blesses have a group of their own, in which nothing running is cancelled.
concurrency:
  group: e3sm-gh-${{ inputs.bless && 'bless' || 'test' }}-${{ github.ref }}
  cancel-in-progress: ${{ !inputs.bless }}

permissions: {}

jobs:
  # The images and tests are listed in pipeline.yaml alone.
  plan:
    permissions: { contents: read }
    runs-on: ubuntu-24.04
    outputs:
      rows: ${{ steps.matrix.outputs.rows }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: OWNER/omega-pipeline@REF
        with: { args: make matrix }
      - id: matrix
        run: echo "rows=$(jq -c . e3sm-testing/matrix.json)" >>"$GITHUB_OUTPUT"

  pull-request:
    needs: plan
    if: github.event_name == 'pull_request'
    permissions: { contents: read, actions: read }
    runs-on: &runner ${{ contains(matrix.row, '/aarch64/') && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 240
    strategy: &strategy
      fail-fast: false
      matrix:
        row: ${{ fromJSON(needs.plan.outputs.rows) }}
    env: &env
      ROW: ${{ matrix.row }}
    steps: &steps
      - name: Free disk space
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc
      - uses: actions/checkout@v5
        with: { submodules: recursive, persist-credentials: false }
      - uses: OWNER/omega-pipeline@REF
        with:
          args: >-
            make --store actions://
            ${{ inputs.bless && '--bless bless' || 'test' }}:${{ env.ROW }}
            ${{ !inputs.bless && github.ref == 'refs/heads/master' && format('--upload save-inputdata:{0}', env.ROW) || '' }}
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: logs-${{ strategy.job-index }}
          retention-days: 14
          path: |
            e3sm-testing/scratch/**/TestStatus*
            e3sm-testing/scratch/**/*.bldlog.*
            e3sm-testing/scratch/**/*.log.*
            e3sm-testing/scratch/**/*.cprnc.out

  # The same job, but allowed to delete inputdata entries that a newer one replaces.
  branch:
    needs: plan
    if: github.event_name != 'pull_request'
    permissions: { contents: read, actions: write }
    runs-on: *runner
    timeout-minutes: 240
    strategy: *strategy
    env: *env
    steps: *steps

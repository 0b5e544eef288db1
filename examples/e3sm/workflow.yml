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
  pull-request:
    if: github.event_name == 'pull_request'
    permissions: { contents: read, actions: read }
    runs-on: &runner ${{ matrix.arch == 'aarch64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 240
    strategy: &strategy
      fail-fast: false
      matrix:
        image: [gnu13-openmpi4, intel2024-openmpi4]
        arch: [x86_64, aarch64]
        test: [SMS_Vmoab_Ln5.ne4pg2_oQU480.WCYCL2010NS]
        exclude:
          - { image: intel2024-openmpi4, arch: aarch64 }
    env: &env
      ROW: ${{ matrix.image }}/${{ matrix.arch }}/${{ matrix.test }}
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
          name: logs-${{ matrix.image }}-${{ matrix.arch }}-${{ matrix.test }}
          retention-days: 14
          path: |
            e3sm-testing/scratch/**/TestStatus*
            e3sm-testing/scratch/**/*.bldlog.*
            e3sm-testing/scratch/**/*.log.*
            e3sm-testing/scratch/**/*.cprnc.out

  # The same job, but allowed to delete inputdata entries that a newer one replaces.
  branch:
    if: github.event_name != 'pull_request'
    permissions: { contents: read, actions: write }
    runs-on: *runner
    timeout-minutes: 240
    strategy: *strategy
    env: *env
    steps: *steps

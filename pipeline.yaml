# Tests an Omega pull request on every supported machine. docs/omega.md walks through it.
version: 1

params:
  pr: { type: number, subject: true, description: The Omega pull request }
  baseline: { remember: true, description: An Omega ref to compare with instead of Polaris's submodule }
  reason: { remember: true, description: The evidence for --baseline; every report repeats it }
  test-ref: { remember: true, description: A merge of your own to test }
  merge-pr: { type: list, remember: true, description: Another pull request to merge into the test commit }
  baseline-merge-pr: { type: list, remember: true, description: Another pull request to merge into the baseline }
  polaris-ref: { remember: true, description: A Polaris ref to test with instead of main }
  baseline-polaris-ref: { remember: true, description: A Polaris ref for the baseline alone }
  fork: { remember: true, description: The fork that holds --branch }
  branch: { remember: true, names-subject: '^omega-pr-test/(\d+)-', description: A test branch that is already pushed }
  rows: { type: list, remember: true, description: "The rows to test, as MACHINE/COMPILER" }
  notes: { remember: true, description: The requester's notes; every report repeats them }
  force: { type: boolean, description: Replace a different manifest on the fork }

hosts:
  aurora: { scheduler: pbs, machines: [aurora], detect: { hostname: '^(aurora|x\d{4}c\d+s\d+b\d+n\d+)' } }
  chrysalis: { scheduler: slurm, machines: [chrysalis], detect: { hostname: '^(chrlogin|chr-\d+)' } }
  frontier: { scheduler: slurm, machines: [frontier], detect: { hostname: ^frontier, LMOD_SYSTEM_NAME: ^frontier$ } }
  perlmutter: { scheduler: slurm, machines: [pm-cpu, pm-gpu], detect: { NERSC_HOST: ^perlmutter$ } }

targets:
  report:
    description: The Testing comment for a machine
    for: ${{ plan.sites }}
    wants: [build, suite, ctest, warnings]
    uses: omega.report
    with: { site: "${{ item }}", manifest: "${{ publish.manifest }}" }

  polaris-pin:
    description: The Polaris commits, and the Omega commit that each pins
    always: ${{ params.branch }}
    uses: omega.polaris-pin
    with: { pr: "${{ params.pr }}", fork: "${{ params.fork }}", branch: "${{ params.branch }}",
      polaris-ref: "${{ params.polaris-ref }}", baseline-polaris-ref: "${{ params.baseline-polaris-ref }}" }
  pin:
    description: The Omega commits
    if: ${{ params.pr }}
    always: ${{ params.branch }}
    uses: omega.pin
    with: { pr: "${{ params.pr }}", fork: "${{ params.fork }}", branch: "${{ params.branch }}",
      polaris: "${{ polaris-pin }}", test-ref: "${{ params.test-ref }}", merge-pr: "${{ params.merge-pr }}",
      baseline: "${{ params.baseline }}", reason: "${{ params.reason }}", baseline-merge-pr: "${{ params.baseline-merge-pr }}" }
  plan:
    description: The rows and sites to test
    uses: omega.plan
    with: {}
  publish:
    description: The manifest and its two branches, on the fork
    if: ${{ params.pr }}
    always: true # the fork can change behind our back
    uses: omega.publish
    with: { pin: "${{ pin }}", rows: "${{ plan.manifest-rows }}", reason: "${{ params.reason }}",
      notes: "${{ params.notes }}", fork: "${{ params.fork }}", force: "${{ params.force }}" }

# Tests an Omega pull request on every supported machine. docs/omega/README.md walks through it.
version: 1
name: omega

params:
  pr: { type: number, subject: true, description: The Omega pull request }
  polaris-pr: { type: number, subject: true, description: A Polaris pull request to test instead }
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
  notes: { remember: true, about: pin.pr_head, description: The requester's notes; every report repeats them }
  not-run: { type: map, remember: true, about: pin.pr_head, description: Why a row or a machine was not run }
  no-baseline: { type: map, remember: true, about: pin.pr_head, description: Why a row or a machine runs without a baseline }
  expect-diffs: { type: map, remember: true, about: pin.pr_head, description: "Why a task is expected to differ, as TASK=REASON" }
  baseline-dir: { type: map, remember: true, description: A finished run to take as a row's baseline; it is still checked }
  baseline-load-script: { type: map, remember: true, description: The load script of the checkout for a row's baseline }
  polaris-dir: { type: map, remember: true, description: Another Polaris checkout for a row or a machine }
  report-notes: { type: path-map, remember: true, about: pin.pr_head, description: "A file with the tester's notes for a machine, or for lint" }
  queue: { type: map, remember: true, description: "Another queue (or QOS) for a row or a machine" }
  walltime: { type: map, remember: true, description: "Another wall time for a row or a machine, as in aurora=2h" }
  account: { type: map, remember: true, description: The allocation to charge for a row or a machine }
  deploy-polaris: { type: boolean, description: Deploy Polaris under work_base where your checkout cannot serve }
  coupled: { type: list, remember: true, about: pin.pr_head, description: "The coupled CIME tests, or none",
    default: [ERS_D.T62_oQU240.COMEGA-IAF, PEM_D.T62_oQU240.COMEGA-IAF] }
  suite: { apart: true, default: omega_pr, description: Another suite of Polaris's; its report does not count toward READY }
  debug: { type: boolean, apart: true, description: Build for debugging; the report does not count toward READY }
  from: { description: "The Omega commit at which a history starts, such as the one that Polaris pins" }
  to: { description: The Omega commit at which a history ends; develop unless given }
  every: { type: boolean, description: "Run every merge of a history or a night, and do not bisect" }
  agent: { description: The agent that signs the reports }
  file: { type: path, description: "A report to post, such as one carried from Frontier" }
  force: { type: boolean, description: "Replace a different manifest on the fork, post a stale report, or insist on --not-run" }

hosts:
  aurora: { scheduler: pbs, machines: [aurora], detect: { hostname: '^(aurora|x\d{4}c\d+s\d+b\d+n\d+)' } }
  chrysalis: { scheduler: slurm, machines: [chrysalis], detect: { hostname: '^(chrlogin|chr-\d+)' } }
  frontier: { scheduler: slurm, machines: [frontier], detect: { hostname: ^frontier, LMOD_SYSTEM_NAME: ^frontier$ } }
  perlmutter: { scheduler: slurm, machines: [pm-cpu, pm-gpu], detect: { NERSC_HOST: ^perlmutter$ } }

vars:
  rows: # The supported rows, in the order of the pull request template.
    - { machine: aurora, compiler: intel, mpi: mpich, former: oneapi-ifx }
    - { machine: aurora, compiler: intelgpu, mpi: mpich, former: oneapi-ifxgpu }
    - { machine: chrysalis, compiler: intel, mpi: openmpi }
    - { machine: frontier, compiler: craygnu, mpi: mpich }
    - { machine: frontier, compiler: craygnu-mphipcc, mpi: mpich }
    - { machine: pm-cpu, compiler: gnu, mpi: mpich }
    - { machine: pm-gpu, compiler: gnugpu, mpi: mpich }
  extra-rows: [] # For a pipeline that includes this one.
  queues: # Polaris asks for half an hour of the debug queue, which here is too short and allows too few jobs.
    aurora: { queue: capacity, walltime: "01:00:00", chain: row }
    frontier: { qos: normal, walltime: "01:00:00", by: qos, longer: { than: 2h, queue: extended } }
    pm-cpu: { by: qos, longer: { than: 30m, qos: regular } }
    pm-gpu: { by: qos, longer: { than: 30m, qos: regular } }
  unified: # E3SM-Unified on each host, for the coupled tests.
    aurora: /lus/flare/projects/E3SMinput/soft/e3sm-unified
    chrysalis: /lcrc/soft/climate/e3sm-unified
    frontier: /ccs/proj/cli115/software/e3sm-unified
    perlmutter: /global/common/software/e3sm/anaconda_envs
  submodules: [externals/ekat, externals/scorpio, components/omega/external, cime]
  other-comments: [{ id: lint }]

templates:
  # Where a target runs
  each-host: { for: { site: "${{ plan.hosts }}" }, on: "${{ site }}" }
  each-row:
    for: ${{ plan.rows }}
    if: ${{ pull && active }}
    on: ${{ site }}
    let:
      pull: ${{ params.pr || params.polaris-pr }}
      row: ${{ item }}
      polaris: ${{ checkout.test }}
      home: ${{ commits.home }}/${{ folder }}${{ params.debug && '.debug' || '' }}
      standard: ${{ params.suite == 'omega_pr' && !params.debug }}
  each-baseline:
    extends: each-row
    if: ${{ active && !no-baseline }}
    let: { omega: "${{ commits.baseline.omega }}", polaris: "${{ checkout.baseline }}",
      tree: "${{ baseline-worktree }}", build: "${{ baseline-build }}", run: "${{ baseline }}",
      chosen: "${{ standard && baseline-dir || null }}" }
  each-control: # The baseline serves as the control if it is the base branch already, under the same Polaris.
    extends: each-row
    if: ${{ wanted }}
    let:
      wanted: ${{ params.pr && active && (omega != commits.baseline.omega || polaris.commit != checkout.baseline.commit) }}
      omega: ${{ tested.manifest.base_head }}
      tree: ${{ control-worktree }}
      build: ${{ control-build }}
      run: ${{ control-suite }}
  each-line: # A row of a history or a night.
    for: ${{ merges.rows }}
    subject: false
    let: { line: "${{ merges.lines[id] }}" }
  each-merge:
    for: ${{ merges.runs }}
    subject: false
    on: ${{ site }}
    let: { polaris: "${{ checkout.test }}", tree: "${{ merge-worktree }}", build: "${{ merge-build }}", run: "${{ merge-suite }}" }

  # What it does
  tree:
    extends: each-host
    if: ${{ params.pr || params.polaris-pr }}
    uses: polaris.worktree
    with: { from: "${{ publish.fork }}", submodules: "${{ vars.submodules }}" }
  polaris-suite: # Runs Polaris for the `row`, with the checkout `polaris`.
    let:
      command: ${{ concat('polaris', 'suite', '-c', 'ocean', '-t', name, '--model', 'omega', params.debug && '--debug' || null) }}
      name: ${{ params.suite }}
    with: { command: "${{ command }}", polaris: "${{ polaris }}", deploy: "${{ params.deploy-polaris }}" }
  building:
    extends: polaris-suite
    let: { name: omega_pr } # one build serves every suite
    uses: polaris.build
    lock:
      # Two configures at once delete each other's scratch cases, but only until they have found the compilers.
      - { name: "build-${{ row.machine }}", until: { file: build_omega.log, has: "-- OMEGA_C_COMPILER =" } }
      - { name: "builds-${{ row.site }}", places: "${{ row.builds }}", until: { file: build_omega.log, has: "[100%] Built target" } }
  running:
    extends: polaris-suite
    uses: polaris.suite
    job: ${{ row.queue }}
  listing: # Lists the fields of the finished `run`.
    inputs: ${{ run.dir }}/${{ params.suite }}_results.json # a run that was redone in place may have the same value
    uses: polaris.fields
    with: { run: "${{ pick(run, 'dir', 'job', 'omega') }}", polaris: "${{ polaris }}", deploy: "${{ params.deploy-polaris }}" }
  attributing:
    extends: each-row
    if: ${{ params.pr && active }}
    uses: control.attribute
    with: { manifest: "${{ tested.manifest }}", suite: "${{ suite }}", comparison: "${{ compare }}", fields: "${{ fields }}",
      baseline: "${{ baseline-fields }}" }

  # A shared run, which is made once whoever asks. Its three targets extend run-build, run-suite and run-fields, and
  # say under `let` which run it is and what the others are called:
  #   row      an item of plan.rows          tree   the value of a target that extends `tree`, for that commit
  #   omega    the Omega commit              build  the value of the target that extends run-build
  #   polaris  a checkout, as checkout.test  run    the value of the target that extends run-suite
  run:
    let:
      shared: baselines/${{ row.machine }}_${{ polaris.compiler }}_polaris-${{ slice(polaris.commit, 0, 7) }}_omega-${{ slice(omega, 0, 7) }}${{ params.debug && '.debug' || '' }}
  run-search:
    extends: run
    adopt:
      with: { machine: "${{ row.machine }}", compiler: "${{ polaris.compiler }}", suite: "${{ name }}", debug: "${{ params.debug }}",
        omega: "${{ omega }}", polaris: "${{ polaris.commit }}", only: null }
    with: { tree: "${{ tree }}" }
  run-build:
    extends: [run-search, building]
    shared-as: baseline-build:${{ row.id }}
    dir: ${{ shared }}/build
    adopt: { uses: polaris.find-build }
  run-suite:
    extends: [run-search, running]
    shared-as: baseline:${{ row.id }}
    dir: ${{ shared }}/${{ params.suite }}
    adopt: { uses: polaris.find-suite }
    with: { build: "${{ build }}" }
  run-fields:
    extends: [run, listing]
    shared-as: baseline-fields:${{ row.id }}
    dir: ${{ shared }}/${{ basename(run.dir) }}.fields

targets:
  # The comments
  report:
    description: The Testing comment for a machine
    for: ${{ plan.sites }}
    if: ${{ commits && reportable }} # in this order, so that a machine out of reach still gets its handoff
    wants: [tested, build, suite, compare, cause, ctest, coupled, warnings, ctest-changes, baseline-build]
    recalls: [control]
    uses: omega.report
    inputs: ${{ notes-files }}
    with: { rows: "${{ members }}", manifest: "${{ publish.manifest }}", notes: "${{ notes-files }}", agent: "${{ params.agent }}",
      polaris-ref: "${{ params.polaris-ref }}", handed-off: "${{ !!params.branch }}", left-out: "${{ left-out }}",
      left-behind: "${{ left-behind }}", suite: "${{ params.suite }}", debug: "${{ params.debug }}",
      expect-diffs: "${{ params.expect-diffs }}" }
  lint:
    description: The Testing comment for pre-commit and the documentation build
    if: ${{ params.pr }}
    inputs: ${{ params.report-notes.lint }}
    uses: omega.lint
    with: { manifest: "${{ publish.manifest }}", fork: "${{ publish.fork }}", notes: "${{ params.report-notes.lint }}",
      agent: "${{ params.agent }}" }
  post:
    description: Posts a comment that an earlier command wrote, or --file
    for: ${{ concat(hosts, vars.other-comments) }}
    always: true # only the pull request knows what it has
    recalls: [report, lint, publish, plan]
    uses: omega.post
    with:
      - ${{ pick(params, 'pr', 'polaris-pr', 'file', 'force') }}
      - id: ${{ id }}

  # The commits and the rows
  polaris-pin:
    description: The Polaris commits, and the Omega commit that each pins
    always: ${{ params.branch || !(params.pr || params.polaris-pr || params.from) }} # a night or an early baseline follows main
    uses: omega.polaris-pin
    with:
      - ${{ pick(params, 'fork', 'branch', 'polaris-ref', 'baseline-polaris-ref') }}
      - pr: ${{ params.pr || params.from && format('{0}..{1}', params.from, params.to) }}
  pin:
    description: The Omega commits
    if: ${{ params.pr || params.polaris-pr }}
    always: ${{ params.branch }}
    uses: omega.pin
    with:
      - ${{ pick(params, 'pr', 'fork', 'branch', 'test-ref', 'merge-pr', 'baseline', 'reason', 'baseline-merge-pr') }}
      - polaris: ${{ params.pr && polaris-pin || pick(params, 'polaris-pr', 'polaris-ref', 'baseline-polaris-ref') }}
  plan:
    description: The rows and sites to test
    always: true # the settings say which machines are in reach
    uses: omega.plan
    with:
      - ${{ pick(params, 'pr', 'polaris-pr', 'force', 'suite', 'debug', 'coupled') }}
      - chosen: ${{ params.rows }}
        polaris: ${{ params.rows[0] && polaris-pin.commit || null }}
        pinned: ${{ params.branch && pin.manifest.rows || null }}
        table: ${{ concat(vars.rows, vars.extra-rows) }}
        queues: ${{ vars.queues }}
        options: ${{ params }}
  publish:
    description: The manifest and its two branches, on the fork
    if: ${{ params.pr || params.polaris-pr }}
    always: true # the fork can change behind our back
    uses: omega.publish
    with:
      - ${{ pick(params, 'reason', 'notes', 'fork', 'force') }}
      - pin: ${{ pin }}
        rows: ${{ plan.manifest-rows }}
        handoff: ${{ contains(plan.sites.*.reportable, false) }}
  tested:
    description: The manifest's commits, or an earlier head's if only the docs have changed since
    if: ${{ params.pr || params.polaris-pr }}
    uses: omega.tested
    with: { manifest: "${{ publish.manifest }}" }
  commits:
    description: What the machines build, once it is published
    uses: omega.commits
    with: { manifest: "${{ tested.manifest }}", polaris: "${{ polaris-pin }}" }

  # Polaris and the baseline, which need no pull request
  checkout:
    description: The checks on a machine's Polaris checkout
    extends: each-row
    if: ${{ active }}
    always: ${{ !pull && !params.from }}
    uses: polaris.checkout
    with:
      - ${{ pick(item, 'machine', 'compiler', 'mpi', 'former') }}
      - pr: ${{ commits.pr }}
        polaris: ${{ commits.polaris }}
        baseline: ${{ !no-baseline && commits.baseline || null }}
        dir: ${{ polaris-dir }}
        baseline-script: ${{ baseline-load-script }}
        suite: ${{ params.suite }}
        deploy: ${{ params.deploy-polaris }}
  baseline-worktree:
    description: The baseline's Omega tree
    extends: tree
    if: null # also without a pull request
    with: { commit: "${{ commits.baseline.omega }}", from: "${{ publish.fork || 'https://github.com/E3SM-Project/Omega.git' }}" }
  baseline-build:
    description: The baseline's build, adopted if there is one
    extends: [each-baseline, run-build]
    adopt: { with: { only: "${{ chosen }}" } }
  baseline:
    description: The baseline's suite, adopted if there is one
    extends: [each-baseline, run-suite]
    adopt: { with: { only: "${{ chosen }}" } }
  baseline-fields:
    description: The list of the fields that the baseline wrote
    extends: [each-baseline, run-fields]

  # The pull request's side
  worktree:
    description: The Omega tree of the test commit
    extends: tree
    with: { commit: "${{ commits.test }}" }
  build:
    description: The pull request's build
    extends: [each-row, building]
    dir: ${{ home }}/build
    with: { tree: "${{ worktree }}" }
  suite:
    description: The pull request's suite, compared with the baseline
    extends: [each-row, running]
    dir: ${{ home }}/${{ params.suite }}
    after: [baseline]
    with: { tree: "${{ worktree }}", build: "${{ build }}", baseline: "${{ after.baseline.dir }}" }
  fields:
    description: The list of the fields that the pull request's suite wrote
    extends: [each-row, listing]
    let: { run: "${{ suite }}" }
    dir: ${{ home }}/${{ params.suite }}.fields
  compare:
    description: Every compared field, against the baseline's
    extends: each-row
    if: ${{ pull && active && !no-baseline }}
    uses: omega.compare
    with: { run: "${{ fields }}", reference: "${{ baseline-fields }}", deploy: "${{ params.deploy-polaris }}" }
  ctest:
    description: The pull request's CTests
    extends: each-row
    dir: ${{ home }}/ctest
    uses: polaris.ctest
    with: { polaris: "${{ polaris }}", build: "${{ build }}", deploy: "${{ params.deploy-polaris }}" }
    job: ${{ queue }}
  ctest-changes:
    description: The CTests that have come and gone since the baseline
    extends: each-row
    if: ${{ pull && active && !no-baseline }}
    uses: polaris.ctest-changes
    with: { build: "${{ build }}", baseline: "${{ baseline-build }}" }
  warnings:
    description: The build warnings that the baseline does not have
    extends: each-row
    uses: warnings.compare
    with: { build: "${{ build }}", baseline: "${{ baseline-build }}", changed: "${{ pin.changed_files }}",
      renames: "${{ pin.renames }}" }

  # Omega inside E3SM
  coupled-worktree:
    description: The test commit's tree with every submodule
    extends: tree
    waits-for: [build] # which would record a tree as dirty while submodules arrive
    with: { commit: "${{ commits.test }}", all: true }
  coupled-build:
    description: The cases of the coupled tests
    extends: each-row
    # Polaris has no part in them, so its pull request needs them only if it moves Omega.
    if: ${{ pull && active && standard && join(params.coupled) != 'none' && (params.pr || commits.test != commits.baseline.omega) }}
    dir: ${{ home }}/coupled
    lock: coupled-${{ site }}
    uses: cime.build
    with:
      tests: ${{ params.coupled }}
      tree: ${{ coupled-worktree }}
      standalone: ${{ build }}
      machine: ${{ machine }}
      compiler: ${{ checkout.test.compiler }}
      pr: ${{ commits.pr }}
      unified: ${{ vars.unified }}
  coupled-case:
    description: One coupled test's job
    for: { row: "${{ plan.rows }}", test: "${{ params.coupled }}" }
    on: ${{ row.site }}
    needs: ["coupled-build:${{ row.id }}"]
    wants: ["coupled-build:${{ row.id }}"] # part of the key of jobs that have run, so it stays
    uses: cime.run
    with: { build: "${{ needs.coupled-build.value }}", test: "${{ test }}" }
    job: ${{ row.coupled-queue }}
  coupled:
    description: The coupled CIME tests
    for: ${{ plan.rows }}
    if: ${{ (params.pr || params.polaris-pr) && active }}
    wants: ["coupled-case:${{ id }}"]
    uses: cime.gather
    with: { omega: "${{ commits.test }}" }

  # On request: the base branch alone
  control-worktree:
    description: The Omega tree of the base branch
    extends: tree
    if: ${{ params.pr }}
    with: { commit: "${{ tested.manifest.base_head }}" }
  control-build:
    description: The base branch's build, unless the baseline is just that
    extends: [each-control, run-build]
  control-suite:
    description: The base branch's suite, unless the baseline is just that
    extends: [each-control, run-suite]
  control-fields:
    description: The list of the fields that the base branch's suite wrote
    extends: [each-control, run-fields]
  control:
    description: Which differences are the pull request's own, and which its base branch's
    extends: attributing
    dir: ${{ home }}/${{ params.suite }}.control
    with: { base: "${{ control-fields }}" }

  # The same in every report, if the base branch's run is there already
  base-run:
    description: The base branch's run, if the row has something to explain and there is one; nothing is built for it
    extends: each-control
    if: ${{ wanted && (suite.tasks.differing[0] || suite.tasks.missing[0] || suite.tasks.failed[0] || contains(compare.tasks.*.result, 'differs')) }}
    recalls: [control] # to wait for one that this command makes
    uses: polaris.finished-run
    with: { machine: "${{ machine }}", compiler: "${{ polaris.compiler }}", suite: "${{ params.suite }}", debug: "${{ params.debug }}",
      omega: "${{ omega }}", polaris: "${{ polaris.commit }}" }
  base-fields:
    description: The list of that run's fields
    extends: [each-control, run-fields]
    if: ${{ base-run }}
    let: { run: "${{ base-run }}" }
  cause:
    description: What control tells, from that run
    extends: attributing
    if: ${{ base-run }}
    dir: ${{ home }}/${{ params.suite }}.cause
    with: { base: "${{ base-fields }}" }

  # The merges on develop, which need no pull request
  history:
    description: Which merge from --from to --to changed which task
    extends: each-line
    uses: omega.history
    with: { line: "${{ line }}", search: "${{ search }}", comparisons: "${{ merge-compare }}" }
  nightly:
    description: What is new on develop since the last night, and against Polaris's pin
    extends: each-line
    uses: omega.nightly
    with: { line: "${{ line }}", search: "${{ search }}", comparisons: "${{ merge-compare }}", pin: "${{ pin-compare }}" }
  merges:
    description: The commits and rows of a history or a night
    if: ${{ !(params.pr || params.polaris-pr) }}
    subject: false
    uses: omega.merges
    with:
      - ${{ pick(params, 'from', 'to', 'every', 'suite', 'debug') }}
      - { rows: "${{ plan.rows }}", chosen: "${{ !!params.rows[0] }}", polaris: "${{ polaris-pin }}" }
  search:
    description: The bisection, which asks for the runs that it needs
    extends: each-line
    if: ${{ line.commits[0] }}
    needs: [checkout] # which says what runs to look for
    may-need: [merge-build, merge-suite, merge-fields]
    uses: omega.search
    with: { line: "${{ line }}", build: merge-build, suite: merge-suite, fields: merge-fields }
  merge-worktree:
    description: The Omega tree of a merge
    extends: tree
    for: ${{ merges.trees }}
    if: null
    subject: false
    with: { commit: "${{ omega }}", from: https://github.com/E3SM-Project/Omega.git }
  merge-build:
    description: A merge's build, adopted if there is one
    extends: [each-merge, run-build]
  merge-suite:
    description: A merge's suite, adopted if there is one
    extends: [each-merge, run-suite]
  merge-fields:
    description: The list of the fields that a merge's suite wrote
    extends: [each-merge, run-fields]
  merge-compare:
    description: A merge's run, against the run before it
    extends: each-merge
    if: ${{ search.pairs[omega] }}
    uses: omega.compare
    with: { run: "${{ search.pairs[omega].run }}", reference: "${{ search.pairs[omega].reference }}",
      deploy: "${{ params.deploy-polaris }}" }
  pin-compare:
    description: The head of develop, against Polaris's pin
    extends: each-line
    if: ${{ search.pin }}
    on: ${{ site }}
    uses: omega.compare
    with: { run: "${{ search.pin.run }}", reference: "${{ search.pin.reference }}",
      deploy: "${{ params.deploy-polaris }}" }

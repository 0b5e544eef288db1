# PRISM's regression sweep. Put this file in src/tests/prism/regression/ and run `omega-pipeline make` there.
version: 1

params:
  backend: { default: cpu, choices: [cpu, fnl, amd, amd-omp], description: What to build and run }
  build: { type: boolean, default: true, description: Build the executable first }
  varset: { description: The fobos varset to build with }
  exe: { type: path, description: Run this executable and build none }
  cases: { type: list, env: REGRESSION_CASES, description: Only these cases }
  run-goldenless: { type: boolean, env: REGRESSION_RUN_GOLDENLESS, description: Also run cases that have no golden }
  mpirun-timeout: { type: number, default: 300, env: REGRESSION_MPIRUN_TIMEOUT, description: Seconds for a run; 0 for no limit }
  teardown-detect: { type: boolean, default: true, env: REGRESSION_TEARDOWN_DETECT, description: End a run that hangs in MPI_Finalize }
  teardown-grace: { type: number, default: 15, env: REGRESSION_TEARDOWN_GRACE, description: Seconds that MPI_Finalize may take }
  allow-mpirun-failure: { type: boolean, env: REGRESSION_ALLOW_MPIRUN_FAILURE, description: Only warn of a run that exits with an error }
  rtol: { type: number, description: "Relative tolerance, instead of 1e-6" }
  atol: { type: number, description: "Absolute tolerance, instead of one scaled to each field" }
  allow-non-finite: { type: boolean, description: Only warn of NaN in ghost cells and div_* }

hosts:
  queue: { scheduler: slurm } # Only for targets that extend `queued`

vars:
  identical: { rmf-2realm-stagesync: rmf } # Cases whose results must equal another's

templates:
  toolchain:
    pass-env:
      [LD_*, DYLD_*, LIBRARY_PATH*, CPATH*, PYTHON*, HDF5_*, OMPI_*, OPAL_*, PRTE_*, PMIX_*, UCX_*, MPICH_*, I_MPI_*,
       FI_*, OMP_*, ACC_*, NV*, CUDA_*, ROCM_*, ROCR_*, HSA_*, HIP_*, CRAY*, PE_*, GFORTRAN_*]
  mpi:
    extends: toolchain
    lock: ${{ backend.code == 'fnl' && 'gpu' || null }}
    env:
      # Open MPI 4 and 5 would bind every case to the same two cores.
      OMPI_MCA_hwloc_base_binding_policy: none
      PRTE_MCA_hwloc_default_binding_policy: none
  simulation:
    extends: mpi
    inputs: ["../../*.ini"]
    uses: regression.run
    with:
      executable: ${{ exe.path }}
      sha256: ${{ exe.sha256 }}
      launcher: [mpirun, -np]
      basename-key: output_basename
      timeout: ${{ params.mpirun-timeout }}
      marker: ${{ params.teardown-detect && 'ADAM run complete' || null }}
      grace: ${{ params.teardown-grace }}
  queued: { on: queue, job: { walltime: 10m } }

targets:
  sweep:
    description: Compare every case with its goldens, and give the verdicts
    wants: [compare, check, oracle]
    outputs: ["junit-${{ params.backend }}.xml"]
    uses: regression.summary
    with:
      label: ${{ params.backend }}
      cases: ${{ cases.chosen }}
      others: ${{ cases.others }}
      bless-with: golden
      junit: junit-${{ params.backend }}.xml

  backend:
    description: The backend's build mode, executable and goldens
    env: { BACKEND: "${{ params.backend }}" }
    run: |
      case $BACKEND in
        cpu)     mode=prism-cpu-gnu     code=cpu ;;
        fnl)     mode=prism-fnl-nvf     code=fnl ;;
        amd)     mode=prism-cpu-amd     code=cpu ;;
        amd-omp) mode=prism-fnl-omp-amd code=fnl ;;
      esac
      printf '{"mode": "%s", "code": "%s", "exe": "../../../../exe/adam_prism_%s"}' $mode $code $code >"$VALUE"

  cases:
    description: Find the cases
    always: true
    uses: regression.cases
    with:
      holding: input.ini
      golden: golden/${{ backend.code }}
      only: ${{ params.cases }}
      identical: ${{ vars.identical }}

  lint:
    description: The gate before any build or run
    if: cases # so that a wrong case name stops everything
    always: true
    env: { BACKEND: "${{ params.backend }}" }
    run: |
      rm -f "junit-$BACKEND.xml" # An earlier sweep's must not speak for one that stops early.
      for lint in ../../lint/check-{gpu-race-shapes,removed-input-keys}.sh; do
        if [ -e "$lint" ]; then "$lint"; else echo "warning: there is no $lint, so that lint did not run" >&2; fi
      done

  compiler:
    description: The version of the Fortran compiler behind mpif90
    always: true
    extends: toolchain
    run: |
      version=$(mpif90 --version 2>/dev/null | tr -d '"\\\t\r' | grep . | sed -n 1p) || version=unknown
      printf '"%s"' "$version" >"$VALUE"

  build:
    description: Build the executable with fobis
    extends: toolchain
    if: params.build && !params.exe
    needs: [lint, compiler]
    inputs:
      - "?../../../../fobos"
      - "?../../../**/*.{F90,f90,F,f,inc,INC,H,h,c,cu}"
      - "!../../../tests"
    outputs: ["${{ backend.exe }}"]
    lock: build
    env: { MODE: "${{ backend.mode }}", VARSET: "${{ params.varset }}", EXE: "${{ backend.exe }}" }
    run: |
      (cd ../../../.. && fobis build --mode "$MODE" ${VARSET:+--varset "$VARSET"}) || exit # bash 3.2 would go on
      printf '"%s"' "$EXE" >"$VALUE"

  exe:
    description: Identify the executable, and refuse one that is older than its sources
    always: true
    needs: [lint]
    uses: regression.executable
    with:
      path: ${{ params.exe || build || backend.exe }}
      programs: [mpirun]
      check-age: ${{ !params.exe && !build }}
      sources:
        - ../../../{lib,app/prism}/{common,${{ backend.code }}}/**/*.{F90,f90,inc}
        - ../../../third_party/**/*.{F90,f90,inc}

  run:
    description: Run a case on two ranks, and digest its checkpoints
    extends: [simulation] # With [simulation, queued], the cases are jobs.
    for: ${{ cases.all }}
    dir: ${{ id }}/work-pipeline/${{ params.backend }}
    cores: 2
    with:
      from: ${{ id }}
      ranks: 2
      digest: true
      may-fail: ${{ params.allow-mpirun-failure }}

  compare:
    description: Compare a case's run with its goldens
    for: ${{ cases.chosen }}
    if: hasGolden || params.run-goldenless
    wants: ["run:${{ identicalTo || id }}"]
    inputs: ["?${{ goldenDir }}", "?${{ equivalentDir || goldenDir }}"]
    uses: regression.compare
    with:
      - ${{ pick(params, 'rtol', 'atol', 'allow-non-finite') }}
      - case: ${{ item }}
        run: ${{ run }}
        tables: "*-residuals.dat"
        allow-failure: ${{ params.allow-mpirun-failure }}

  oracles:
    description: Find each case's check.sh, and plan the runs that its oracles.yaml needs
    always: true
    uses: oracles.plan
    with: { cases: "${{ cases.chosen.*.id }}", all: "${{ cases.all.*.id }}", script: check.sh, ranks: 2 }

  check:
    description: Run a case's check.sh
    extends: mpi
    for: ${{ oracles.scripts }}
    cores: 2
    timeout: 2h
    uses: oracles.script
    with: { script: "${{ item }}", variable: PRISM_EXE, executable: "${{ exe.path }}", sha256: "${{ exe.sha256 }}" }

  oracle-run:
    description: Run a case as a declared leg wants it
    extends: [simulation]
    for: ${{ oracles.runs }}
    dir: ${{ from }}/work-pipeline/${{ params.backend }}-${{ variant }}
    cores: ${{ ranks }}
    with: { from: "${{ from }}", ranks: "${{ ranks }}", edits: "${{ edits }}", may-fail: "${{ refused }}" }

  oracle:
    description: Judge a declared leg
    for: ${{ oracles.legs }}
    wants: ["oracle-run:${{ first }}", "oracle-run:${{ second }}"]
    uses: oracles.judge
    with: { leg: "${{ item }}" }

  commit:
    description: The commit that is checked out
    always: true
    run: |
      commit=$(git describe --always --dirty --abbrev=40 --exclude '*' 2>/dev/null) || commit=unknown
      printf '"%s"' "$commit" >"$VALUE"

  golden:
    description: Show how a case's goldens would change, and with --bless replace them
    for: ${{ cases.chosen }}
    always: true
    uses: regression.bless
    with:
      case: ${{ item }}
      run: ${{ run }}
      tables: "*-residuals.dat"
      allow-non-finite: ${{ params.allow-non-finite }}
      provenance:
        commit: ${{ commit }}
        compiler: ${{ compiler }}
        backend: ${{ params.backend }}
        executable: ${{ exe.sha256 }}
        builtByPipeline: ${{ !!build }}

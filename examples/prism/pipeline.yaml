# PRISM's regression sweep. A pipeline.yaml in src/tests/prism/regression/ gets it with `include: [prism]`.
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
  python: { env: PRISM_PY, description: A Python with h5py and numpy for the check scripts }
  bless-anywhere: { type: boolean, description: Let --bless write goldens that PRISM makes elsewhere }

hosts:
  queue: { scheduler: slurm } # Only for targets that extend `queued`

vars:
  identical: { rmf-2realm-stagesync: rmf } # Cases whose results must equal another's
  # A check.sh takes the backend if its usage says so, and needs Python if it or a helper names the venv.
  phrases: { backend: check.sh <cpu|fnl>, python: .regression-venv }
  compiled: "**/*.{[Ff],[Ff][0-9][0-9],[Ff][Pp][Pp],for,FOR,inc,INC,[CcHh],cc,[ch]pp,cxx,cu,cuf,CUF,hip}" # What fobis compiles or includes
  objections: # PRISM makes its cpu goldens in CI, and its fnl goldens with nvfortran.
    cpu: PRISM makes its cpu goldens in CI, with that compiler. Bless there, or give --bless-anywhere
    amd: amd only borrows the cpu goldens. Bless with --backend cpu in CI, or give --bless-anywhere
    amd-omp: amd-omp only borrows the fnl goldens. Bless with --backend fnl, or give --bless-anywhere

templates:
  toolchain:
    pass-env:
      [LD_*, DYLD_*, LIBRARY_PATH*, CPATH*, PYTHON*, HDF5_*, OMPI_*, OPAL_*, PRTE_*, PMIX_*, UCX_*, MPICH_*, I_MPI_*,
       FI_*, OMP_*, ACC_*, NV*, CUDA_*, ROCM_*, ROCR_*, HSA_*, HIP_*, CRAY*, PE_*, GFORTRAN_*]
  mpi:
    extends: toolchain
    lock: ${{ backend.code == 'fnl' && 'gpu' || null }}
    env:
      VARIABLES_CHECKSUM: ${{ variables.all }}
      # Open MPI 4 and 5 would bind every case to the same two cores.
      OMPI_MCA_hwloc_base_binding_policy: none
      PRTE_MCA_hwloc_default_binding_policy: none
  simulation:
    extends: mpi
    inputs: ["../../*.ini"]
    tools: [mpirun]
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
  launch: {} # Replace it with `{ extends: queued }` to make every run a job.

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
      script: check.sh
      identical: ${{ vars.identical }}

  lint:
    description: The gate before any build or run
    if: cases # so that a wrong case name stops everything
    always: true
    env: { BACKEND: "${{ params.backend }}" }
    run: |
      rm -f "junit-$BACKEND.xml" # An earlier sweep's must not speak for one that stops early.
      found=""
      for lint in ../../lint/*.sh ../../lint/check-*.py; do
        [ -e "$lint" ] || continue
        found=yes
        if [ ! -s "$lint" ] || LC_ALL=C grep -qE $'\r|^\xef\xbb\xbf' "$lint"; then
          echo "error: $lint is empty, or has Windows line endings or a byte-order mark. Save it as plain text with LF" >&2
          exit 1
        fi
        case $lint in *.sh) bash "$lint" ;; *) python3 "$lint" ;; esac
      done
      [ -n "$found" ] || echo "warning: src/tests/lint has no scripts, so no lint ran" >&2

  compiler:
    description: The version of the Fortran compiler behind mpif90
    always: true
    extends: toolchain
    run: |
      version=$(mpif90 --version 2>/dev/null | tr -d '"\\\t\r' | grep . | sed -n 1p) || version=unknown
      printf '"%s"' "$version" >"$VALUE"

  variables:
    description: Checksums of the toolchain's variables, so that a changed one repeats the runs or the build
    always: true
    extends: toolchain
    run: |
      # The variables of every script, Node's and Neovim's, the addresses of a job's PMIx server, and secrets.
      idle='^(PATH|HOME|USER|TMPDIR|LANG|TERM|VALUE|(OLD)?PWD|SHLVL|_)$|^(NVM_|NVIM|PMIX_[^M])|TOKEN|SECRET|PASSW|KEY|CRED|AUTH|JWT'
      checksum() {
        compgen -e | LC_ALL=C sort | while read -r name; do
          if [[ $name =~ $1 && ! $name =~ $idle ]]; then echo "$name=${!name}"; fi
        done | cksum
      }
      compiling='^(LIBRARY_PATH|CPATH|PE_ENV|HDF5_(ROOT|DIR|HOME|PREFIX)|(OMPI|MPICH|I_MPI)_(FC|F90|CC|[A-Z]+FLAGS|LIBS))$'
      printf '{"all": "%s", "compiling": "%s"}' "$(checksum .)" "$(checksum "$compiling")" >"$VALUE"

  build:
    description: Build the executable with fobis
    extends: toolchain
    if: params.build && !params.exe
    needs: [lint, compiler]
    inputs:
      - "?../../../../fobos"
      - "?../../../../fobos.d"
      - "?../../../${{ vars.compiled }}"
      - "!../../../tests"
    outputs: ["${{ backend.exe }}"]
    lock: build
    env:
      MODE: ${{ backend.mode }}
      VARSET: ${{ params.varset }}
      EXE: ${{ backend.exe }}
      COMPILER: ${{ compiler }}
      VARIABLES_CHECKSUM: ${{ variables.compiling }}
    run: |
      cd ../../../..
      # fobis goes by the times of sources, so it would keep objects that were compiled with other flags.
      flags=$({ echo "$VARSET $COMPILER $VARIABLES_CHECKSUM"; cat fobos fobos.d/* 2>/dev/null || :; } | cksum)
      last=exe/.flags-$MODE force=""
      if [ -e "$last" ] && [ "$(cat "$last")" != "$flags" ]; then force=--force-compile; echo unfinished >"$last"; fi
      fobis build --mode "$MODE" ${VARSET:+--varset "$VARSET"} $force
      echo "$flags" >"$last"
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
        - ../../../{lib,app/prism}/{common,${{ backend.code }}}/${{ vars.compiled }}
        - ../../../third_party/${{ vars.compiled }}

  run:
    description: Run a case on two ranks, and digest its checkpoints
    extends: [simulation, launch]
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
    with:
      cases: ${{ concat(cases.chosen.*.id, cases.others) }}
      all: ${{ cases.all.*.id }}
      script: check.sh
      look-for: ["${{ vars.phrases.backend }}", "${{ vars.phrases.python }}"]
      ranks: 2

  python:
    description: Provide exe/.regression-venv, where the check scripts look for h5py and numpy
    always: true
    extends: toolchain
    pass-env: [PIP_*, http_proxy, https_proxy, no_proxy, HTTP_PROXY, HTTPS_PROXY, NO_PROXY]
    env: { GIVEN: "${{ params.python }}" }
    run: |
      venv=$(cd ../../../.. && pwd)/exe/.regression-venv
      python=$venv/bin/python
      works() { "$1" -c 'import h5py, numpy' 2>/dev/null; }
      if [ -n "$GIVEN" ] && ! works "$GIVEN"; then
        echo "error: $GIVEN cannot import h5py and numpy. Correct --python or PRISM_PY" >&2
        exit 1
      fi
      other=$(command -v "${GIVEN:-python3}") || :
      case $other in /*) ;; ?*) other=$PWD/$other ;; esac
      if works "$python"; then :
      elif [ ! -e "$venv/pyvenv.cfg" ] && works "$other"; then
        # Some scripts ignore PRISM_PY, so that Python gets the venv's name too.
        mkdir -p "$venv/bin" && rm -f "$python"
        printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$other" >"$python" && chmod +x "$python"
      elif ! { rm -f "$python" && python3 -m venv "$venv" && "$python" -m pip install --quiet h5py numpy; }; then
        echo "error: could not install h5py and numpy in $venv. Delete it, and give --python" >&2
        exit 1
      fi
      [ -z "$GIVEN" ] || python=$other
      "$python" -c 'import json, sys; print(json.dumps(sys.argv[1]))' "$python" >"$VALUE"

  check:
    description: Run a case's check.sh
    extends: mpi
    for: ${{ oracles.scripts }}
    cores: 2
    timeout: 2h
    tools: [mpirun]
    pass-env: [PIC_CHECK_LAUNCH, PIC_CHECK_TIMEOUT]
    env:
      PRISM_PY: ${{ contains(reaches, vars.phrases.python) && python || params.python }}
      FNL_NP: ${{ env.FNL_NP }}
    uses: oracles.script
    with:
      script: ${{ item }}
      argument: ${{ contains(says, vars.phrases.backend) && backend.code || null }}
      variable: PRISM_EXE
      executable: ${{ exe.path }}
      sha256: ${{ exe.sha256 }}

  refusals:
    description: Run refusals.sh, which checks that PRISM refuses bad inputs
    extends: mpi
    always: true
    env: { PRISM_EXE: "${{ exe.path }}" }
    run: |
      if [ ! -s refusals.sh ] || LC_ALL=C grep -qE $'\r|^\xef\xbb\xbf' refusals.sh; then
        echo "error: refusals.sh is missing or empty, or has Windows line endings or a byte-order mark. Save it as plain text with LF" >&2
        exit 1
      fi
      bash refusals.sh

  oracle-run:
    description: Run a case as a declared leg wants it
    extends: [simulation, launch]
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
      objection: ${{ !params.bless-anywhere && vars.objections[params.backend == 'cpu' && env.CI == 'true' && 'none' || params.backend] || null }}
      provenance:
        commit: ${{ commit }}
        compiler: ${{ compiler }}
        backend: ${{ params.backend }}
        executable: ${{ exe.sha256 }}
        builtByPipeline: ${{ !!build }}

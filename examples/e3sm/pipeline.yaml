# E3SM's tests in its container images. At the top of an E3SM checkout, include this file or copy it.
version: 1

params:
  pull: { default: always, choices: [always, missing, never], description: When to pull the images }
  if-missing: { default: warn, choices: [warn, fail], description: What a missing baseline does }
  inputdata-server: { default: "https://web.lcrc.anl.gov/public/e3sm/inputdata", description: Where the P3 table comes from }

vars:
  rows:
    - { id: gnu13-openmpi4/x86_64, image: gnu13-openmpi4, arch: x86_64, compiler: gnu, compares: true }
    - { id: gnu13-openmpi4/aarch64, image: gnu13-openmpi4, arch: aarch64, compiler: gnu, compares: true }
    # Intel's answers depend on the CPU model, and hosted runners have several.
    - { id: intel2024-openmpi4/x86_64, image: intel2024-openmpi4, arch: x86_64, compiler: intel, compares: false }
  # A test with testmods names its compiler, as in TYPE.GRID.COMPSET.e3sm-container_gnu.MODS, and runs only with that one.
  cases:
    - SMS_Vmoab_Ln5.ne4pg2_oQU480.WCYCL2010NS

templates:
  each-case:
    for: { case: "${{ vars.cases }}" }
  each-test:
    for: { row: "${{ vars.rows }}", case: "${{ vars.cases }}" }
    if: contains(rows, id) && row.arch == runner.arch
  each-compared:
    extends: each-test
    if: contains(rows, id) && row.arch == runner.arch && row.compares
  each-baseline:
    extends: each-compared
    with: { name: "e3sm-gh-baselines-${{ row.image }}-${{ row.arch }}-${{ case }}" }
  input-files:
    with: { name: "e3sm-gh-inputdata-${{ case }}", dir: "e3sm-testing/inputdata/${{ case }}" }
  create-test:
    extends: each-test
    needs: [p3-table]
    lock: all-cores
    container:
      image: ghcr.io/e3sm-project/e3sm-image:${{ row.image }}
      pull: ${{ params.pull }}
      mounts:
        - .:/projects/e3sm/work/E3SM
        - e3sm-testing/inputdata/${{ case }}:/projects/e3sm/data/inputdata
        # Not below /home/e3sm, which only the image's own user may enter.
        - e3sm-testing/scratch/${{ id }}:/projects/e3sm/work/scratch
    uses: cime.test
    with:
      test: ${{ case }}
      machine: e3sm-container
      compiler: ${{ row.compiler }}
      baseline-name: master
      source: ${{ source }}
      runner: { cpu: "${{ runner.cpu }}", cores: "${{ runner.cores }}" }
      scratch: e3sm-testing/scratch/${{ id }}
      inputdata: e3sm-testing/inputdata/${{ case }}
      inside:
        setup: /projects/e3sm/cime/enable.sh
        source: /projects/e3sm/work/E3SM
        scratch: /projects/e3sm/work/scratch

targets:
  test:
    description: Run a test, and compare it with its baseline
    extends: each-test
    wants: [run]
    uses: cime.conclude

  bless:
    description: Run a test, and with --bless make its answers the baseline
    extends: each-compared
    wants: [save-baseline]
    uses: cime.conclude

  matrix:
    description: Write the rows as JSON, from which a workflow makes its jobs
    env: { ROWS: "${{ toJSON(rows) }}" }
    outputs: [e3sm-testing/matrix.json]
    run: echo "$ROWS" >e3sm-testing/matrix.json

  rows:
    description: Pair each test with the images that can run it
    uses: cime.rows
    with:
      machine: e3sm-container
      images: ${{ vars.rows.*.id }}
      compilers: ${{ vars.rows.*.compiler }}
      tests: ${{ vars.cases }}

  runner:
    description: This computer's architecture, CPU model and cores
    always: true
    run: |
      cpu=$({ LC_ALL=C lscpu | sed -n 's/^Model name: *//p' || sysctl -n machdep.cpu.brand_string; } 2>/dev/null | sed 1!d | tr -d '"\\\t') || true
      cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
      printf '{"arch": "%s", "cpu": "%s", "cores": %s}' "$(uname -m | sed s/arm64/aarch64/)" "${cpu:-unknown}" "$cores" >"$VALUE"

  source:
    description: Identify what is checked out
    always: true
    uses: cime.source
    with: { except: [e3sm-testing] }

  default-branch:
    description: Refuse a bless from anywhere else
    uses: baseline.guard

  inputdata:
    description: Restore a test's input files
    extends: [each-case, input-files]
    uses: inputdata.restore

  p3-table:
    description: Fetch the one input file that CIME does not
    extends: each-case
    always: true
    env: { DIR: "${{ inputdata.dir }}", SERVER: "${{ params.inputdata-server }}" }
    run: |
      table=atm/cam/physprops/p3_lookup_table_1.dat-v4.1.2
      [ ! -s "$DIR/$table" ] || exit 0
      curl --fail --silent --show-error --location --retry 3 --create-dirs --output "$DIR.part" "$SERVER/$table"
      mkdir -p "$DIR/${table%/*}"
      mv "$DIR.part" "$DIR/$table"

  baseline:
    description: Fetch the baseline in use
    extends: each-baseline
    uses: baseline.fetch
    with: { dir: "e3sm-testing/baselines/${{ id }}", if-missing: "${{ params.if-missing }}" }

  run:
    description: Run create_test, comparing if there is a baseline
    extends: create-test
    inputs: ["?e3sm-testing/baselines/${{ id }}"]
    container:
      # CIME notes its run times beside the baselines if it can, which would change this target's input.
      mounts:
        - >-
          ${{ row.compares && baseline.version
          && format('e3sm-testing/baselines/{0}:/projects/e3sm/data/baselines:ro', id)
          || 'e3sm-testing/no-baseline:/projects/e3sm/data/baselines' }}
    with:
      warnings: ${{ row.compares && baseline.warnings || null }}
      action: ${{ row.compares && 'compare' || 'run' }}
      baseline:
        version: ${{ row.compares && baseline.version || null }}
        image: ${{ row.compares && baseline.notes.image || null }}

  generate:
    description: Run create_test to make a new baseline
    extends: create-test
    if: contains(rows, id) && row.arch == runner.arch && row.compares && default-branch.commit
    outputs: ["e3sm-testing/generated/${{ id }}"]
    container:
      mounts: ["e3sm-testing/generated/${{ id }}:/projects/e3sm/data/baselines"]
    with: { action: generate }

  save-baseline:
    description: Put the new baseline in the stores
    extends: each-baseline
    needs: [generate]
    uses: baseline.bless
    with:
      dir: e3sm-testing/generated/${{ id }}
      passed: ${{ generate.status == 'PASS' }}
      image: ${{ generate.image }}
      commit: ${{ generate.commit }}

  save-inputdata:
    description: With --upload, on the default branch, save the input files of a test that passed
    extends: [each-test, input-files]
    needs: [run]
    lock: inputdata
    uses: inputdata.save

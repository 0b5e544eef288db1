# A scaling study: builds a model on a host, runs it as jobs there, and plots the results here.
# The host is this computer's own queue until your settings say otherwise. See docs/guide/cluster.md.
version: 1
params:
  seeds: { type: number, default: 4, description: How often each size is run }
hosts:
  hpc:
    root: study-work
    job: { walltime: 10m }
    max-jobs: 200
targets:
  plot:
    needs: [run]
    outputs: [out/scaling.svg]
    run: python3 plot.py "${NEEDED[@]}" >out/scaling.svg
  build:
    on: hpc
    send: [src, Makefile]
    outputs: [model]
    run: make
  run:
    for: { threads: [1, 2, 4], seed: "${{ range(1, params.seeds) }}" }
    on: hpc
    needs: [build]
    job: { threads: "${{ threads }}", memory: 200M, pack: 4 }
    outputs: ["out/${{ id }}.csv"]
    fetch: true
    run: ./model --seed "$seed" >"${OUTPUTS[0]}"

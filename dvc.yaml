# Snakemake owns the graph and decides what is out of date. DVC versions and shares the results.
# PROTOCAT_CORES and SNAKEMAKE_PROFILE, in the environment, say where the jobs run.
stages:
  shards:
    cmd: snakemake --cores \${PROTOCAT_CORES:-all} shards
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/shards/demo: {persist: true}
      - data/shards/grid: {persist: true}
      - data/shards/folder: {persist: true}
      # Licensed, so kept out of the cache and of every remote: see docs/lab.md.
      - data/shards/lrw: {persist: true, cache: false}
      - data/shards/lrw1000: {persist: true, cache: false}
  runs:
    cmd: snakemake --cores \${PROTOCAT_CORES:-all} runs
    always_changed: true
    deps:
      - data/shards
    outs:
      - results/runs/demo: {persist: true}
      - results/runs/grid: {persist: true}
      - results/runs/folder: {persist: true}
      - results/runs/lrw: {persist: true, cache: false}
      - results/runs/lrw1000: {persist: true, cache: false}
  table:
    cmd: snakemake --cores \${PROTOCAT_CORES:-all} results/table1.csv
    always_changed: true
    deps:
      - results/runs
    outs:
      - results/table1.csv: {persist: true, cache: false}
      - results/metrics.json: {persist: true, cache: false}
      - results/curves.csv: {persist: true, cache: false}

metrics:
  - results/metrics.json

plots:
  - results/table1.csv:
      title: Base against novel accuracy
      template: scatter
      x: base
      y: novel
  - results/curves.csv:
      title: Validation H-mean in meta-training, by method
      template: workflow/curves.json
      x: epoch
      y: h_mean

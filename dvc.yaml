# Snakemake owns the graph and the results. DVC versions and shares links to the current ones, which
# lie in data/dvc/, so nothing that DVC does can delete a run.
# PROTOCAT_CORES and SNAKEMAKE_PROFILE, in the environment, say where the jobs run.
stages:
  raw:
    desc: Check the raw data, and work out the keys that the settings and the code give.
    cmd: protocat plan-stages
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/keys: {persist: true, cache: false}
  shards:
    cmd:
      - snakemake --cores \${PROTOCAT_CORES:-all} shards
      - protocat offer shards
    deps:
      - data/keys/shards.json
    outs:
      - data/dvc/shards: {persist: true}
  runs:
    cmd:
      - snakemake --cores \${PROTOCAT_CORES:-all} runs
      - protocat offer runs
    deps:
      - data/keys/runs.json
      - data/dvc/shards
    outs:
      - data/dvc/runs: {persist: true}
  table:
    cmd: snakemake --cores \${PROTOCAT_CORES:-all} results/table1.csv
    deps:
      - data/keys/table.json
      - data/dvc/runs
    outs:
      - results/table1.csv: {persist: true, cache: false}
      - results/table1.md: {persist: true, cache: false}
      - results/table1.tex: {persist: true, cache: false}
      - results/spread.csv: {persist: true, cache: false}
      - results/differences.csv: {persist: true, cache: false}
      - results/metrics.json: {persist: true, cache: false}
      - results/curves.csv: {persist: true, cache: false}
      - results/manifests/table1: {persist: true, cache: false}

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

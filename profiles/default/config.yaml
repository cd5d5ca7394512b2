# Snakemake reads this by itself.
rerun-incomplete: true
scheduler: greedy

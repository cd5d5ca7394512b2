# Snakemake reads this by itself.
scheduler: greedy

"""The steps of publish.smk: the tables, figures, report and model under results/."""

"""The steps of evaluate.smk: scores on test episodes, and the model that is exported."""

"""The steps of train.smk: encoders, their embeddings, and few-shot methods."""

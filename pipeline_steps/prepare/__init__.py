"""The steps of prepare.smk: from raw recordings to shards and a class split."""

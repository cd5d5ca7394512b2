rule evaluate:
    """Score one method on base and novel words together."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
        encoders=needs("encoder"),
        embeddings=needs("embeddings"),
        trained=needs("trained"),
    output:
        scores="results/runs/{corpus}/{kind}-{method}-{key}/manifest.json",
    wildcard_constraints:
        kind="scores|ablation|sweep|robustness",
    log:
        "logs/{corpus}/{kind}-{method}-{key}.log",
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("evaluate")


rule score_model:
    """Score a finished model on this corpus, with no training."""
    input:
        shards=needs("shards"),
        split=needs("split"),
    output:
        scores="results/runs/{corpus}/transfer-{key}/manifest.json",
    log:
        "logs/{corpus}/transfer-{key}.log",
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("score_model")


rule attention:
    """Record the attention between classes, for the report."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
        encoders=needs("encoder"),
        embeddings=needs("embeddings"),
        trained=needs("trained"),
    output:
        attention="data/cache/{corpus}/attention-{key}/manifest.json",
    log:
        "logs/{corpus}/attention-{key}.log",
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("attention")


rule export:
    """Bundle the method that validation prefers, with its calibration."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        encoders=needs("encoder"),
        embeddings=needs("embeddings"),
        trained=needs("trained"),
        scores=needs("scores"),
    output:
        export="data/cache/{corpus}/export-{key}/manifest.json",
    log:
        "logs/{corpus}/export-{key}.log",
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("export")

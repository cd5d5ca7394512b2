rule try_out:
    """Run the user's own code and options once. Training waits for this as for the check."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
    output:
        tried="data/cache/{corpus}/try-out-{key}/manifest.json",
    log:
        "logs/{corpus}/try-out-{key}.log",
    threads: 1
    resources:
        mem_mb=settings.memory_mb,
    params:
        job=job_file,
    shell:
        step_on_devices("try_out", "0 1")


rule pretrain:
    """Train one encoder as a classifier of the base words."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
    output:
        encoder="results/runs/{corpus}/encoder-{encoder}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("pretrain"),
    log:
        "logs/{corpus}/encoder-{encoder}-{key}.log",
    priority: 2
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        **SPREAD,
    params:
        job=job_file,
        devices=lambda wildcards: [gpus(wildcards), nodes(wildcards)],
    shell:
        step_on_devices("pretrain", "{params.devices}")


rule distil:
    """Teach the lips from the training clips' own sound, with no labels."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
    output:
        encoder="results/runs/{corpus}/encoder-{encoder}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("distil"),
    log:
        "logs/{corpus}/encoder-{encoder}-{key}.log",
    priority: 2
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        **SPREAD,
    params:
        job=job_file,
        devices=lambda wildcards: [gpus(wildcards), nodes(wildcards)],
    shell:
        step_on_devices("distil", "{params.devices}")


rule import_encoder:
    """Take the authors' encoder in place of pre-training."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
    output:
        encoder="results/runs/{corpus}/encoder-{encoder}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("import_encoder"),
    log:
        "logs/{corpus}/encoder-{encoder}-{key}.log",
    threads: 1
    resources:
        mem_mb=settings.memory_mb,
    params:
        job=job_file,
    shell:
        step("import_encoder")


rule train_backend:
    """Train a back end on the stored features of a pre-trained front end."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
        frontend=needs("encoder"),
        features=needs("embeddings"),
    output:
        encoder="results/runs/{corpus}/encoder-{encoder}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("train_backend"),
    log:
        "logs/{corpus}/encoder-{encoder}-{key}.log",
    priority: 2
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        **SPREAD,
    params:
        job=job_file,
        devices=lambda wildcards: [gpus(wildcards), nodes(wildcards)],
    shell:
        step_on_devices("train_backend", "{params.devices}")


rule embed:
    """Run what is frozen over every clip, once."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        encoder=needs("encoder"),
        features=needs("embeddings"),
    output:
        embeddings="data/cache/{corpus}/embeddings-{stream}-{key}/manifest.json",
    log:
        "logs/{corpus}/embeddings-{stream}-{key}.log",
    priority: 1
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("embed")


rule metatrain:
    """Tune and train one method on episodes."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
        encoders=needs("encoder"),
        embeddings=needs("embeddings"),
    output:
        trained="results/runs/{corpus}/train-{method}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("metatrain"),
    log:
        "logs/{corpus}/train-{method}-{key}.log",
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        **SPREAD,
    params:
        job=job_file,
        devices=lambda wildcards: [gpus(wildcards), nodes(wildcards)],
    shell:
        step_on_devices("metatrain", "{params.devices}")


rule fit_to_noise:
    """Fit a method's few weights on validation episodes, some of them corrupted."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
        encoders=needs("encoder"),
        embeddings=needs("embeddings"),
    output:
        trained="results/runs/{corpus}/train-{method}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("fit_to_noise"),
    log:
        "logs/{corpus}/train-{method}-{key}.log",
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("fit_to_noise")


rule import_model:
    """Take the authors' whole model in place of training."""
    input:
        shards=needs("shards"),
        split=needs("split"),
        check=needs("check"),
    output:
        trained="results/runs/{corpus}/train-{method}-{key}/manifest.json",
    wildcard_constraints:
        key=keys_of("import_model"),
    log:
        "logs/{corpus}/train-{method}-{key}.log",
    threads: 1
    resources:
        mem_mb=settings.memory_mb,
    params:
        job=job_file,
    shell:
        step("import_model")

rule acquire:
    """Download or generate a corpus. Local, since compute nodes are often offline."""
    output:
        raw="data/cache/{corpus}/acquire-{key}/manifest.json",
    log:
        "logs/{corpus}/acquire-{key}.log",
    localrule: True
    threads: 8
    resources:
        mem_mb=1000,
    params:
        job=job_file,
    shell:
        step("acquire")


rule clip_table:
    """List every clip that a split may draw."""
    input:
        raw=needs("raw"),
    output:
        clip_table="data/cache/{corpus}/clip-table-{key}/manifest.json",
    log:
        "logs/{corpus}/clip-table-{key}.log",
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=job_file,
    shell:
        step("clip_table")


rule write_shards:
    """Crop the mouths, resample the sound, and write WebDataset shards."""
    input:
        clip_table=needs("clip_table"),
    output:
        shards="data/shards/{corpus}/clips-{key}/manifest.json",
    log:
        "logs/{corpus}/clips-{key}.log",
    threads: lambda wildcards: devices.cropping_workers(job_of(wildcards))
    resources:
        mem_mb=lambda wildcards, threads: devices.cropping_memory(job_of(wildcards), threads),
        gpu=gpus,
    params:
        job=job_file,
    shell:
        step_on_devices("write_shards")


rule split:
    """Divide the words and clips into training, validation and test."""
    input:
        shards=needs("shards"),
    output:
        split="results/runs/{corpus}/split-{key}/manifest.json",
    log:
        "logs/{corpus}/split-{key}.log",
    threads: 1
    resources:
        mem_mb=3000,
    params:
        job=job_file,
    shell:
        step("split")


rule check:
    """Refuse episodes that the split cannot fill, before anything is trained."""
    input:
        shards=needs("shards"),
        split=needs("split"),
    output:
        check="data/cache/{corpus}/check-{key}/manifest.json",
    log:
        "logs/{corpus}/check-{key}.log",
    localrule: True
    priority: 3
    threads: 1
    resources:
        mem_mb=1000,
    params:
        job=job_file,
    shell:
        step("check")

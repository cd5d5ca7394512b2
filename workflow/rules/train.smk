rule pretrain:
    """Train one encoder as a classifier of the base words."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("pretrain"),
    log:
        LOG,
    priority: 2
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        **SPREAD,
    params:
        devices=lambda wildcards: [gpus(wildcards), nodes(wildcards)],
    shell:
        device_command("pretrain", "{params.devices}")


rule import_checkpoint:
    """Take the authors' weights in place of training."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("import_checkpoint"),
    log:
        LOG,
    threads: 1
    resources:
        mem_mb=settings.memory_mb,
    shell:
        command("import_checkpoint")


rule embed:
    """Run what is frozen over every clip, once."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("embed"),
    log:
        LOG,
    priority: 1
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    shell:
        device_command("embed")


rule metatrain:
    """Tune and train one method on episodes."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("metatrain"),
    log:
        LOG,
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        **SPREAD,
    params:
        devices=lambda wildcards: [gpus(wildcards), nodes(wildcards)],
    shell:
        device_command("metatrain", "{params.devices}")


rule fit_to_noise:
    """Fit a method's few weights on validation episodes, some of them corrupted."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("fit_to_noise"),
    log:
        LOG,
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    shell:
        device_command("fit_to_noise")

rule evaluate:
    """Score one method on base and novel words together."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("evaluate"),
    log:
        LOG,
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    shell:
        device_command("evaluate")


rule attention:
    """Record the attention between classes, for the report."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("attention"),
    log:
        LOG,
    threads: settings.threads
    resources:
        mem_mb=settings.memory_mb,
        gpu=gpus,
    shell:
        device_command("attention")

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

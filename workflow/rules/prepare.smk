rule acquire:
    """Download or generate a corpus. Local, since compute nodes are often offline."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("acquire"),
    log:
        LOG,
    localrule: True
    threads: 8
    resources:
        mem_mb=1000,
    shell:
        command("acquire")


rule clip_table:
    """List the clips, and split the words and clips."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("clip_table"),
    log:
        LOG,
    threads: 1
    resources:
        mem_mb=2000,
    shell:
        command("clip_table")


rule write_shards:
    """Crop the mouths, resample the sound, and write WebDataset shards."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("shards"),
    log:
        LOG,
    threads: 16
    resources:
        mem_mb=3000,
    shell:
        command("shards")


rule check:
    """Refuse episodes that the corpus cannot fill, before anything is trained."""
    input:
        unpack(inputs),
    output:
        MANIFEST,
    wildcard_constraints:
        name=pending("check"),
    log:
        LOG,
    localrule: True
    priority: 3
    threads: 1
    resources:
        mem_mb=1000,
    shell:
        command("check")

# Tables, the report and models have fixed names. One that is out of date gets a newer job file.
for name, job in plan.outputs.items():
    exports = job.step == "export"

    rule:
        name:
            f"publish_{name}"
        input:
            **needs(job),
        output:
            job.outputs,
        log:
            f"logs/{name}.log",
        localrule: not exports
        threads: settings.threads if exports else 1
        resources:
            mem_mb=settings.memory_mb if exports else 2000,
            gpu=min(GPUS, 1) if exports else 0,
        params:
            step=job.step,
        shell:
            device_command("{params.step}")

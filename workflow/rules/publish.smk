rule table1:
    """Every method and modality."""
    input:
        scores=needs("scores", "table1"),
        trained=needs("trained", "table1"),
    output:
        table=report("results/table1.csv", caption="../report/table1.rst", category="Tables"),
        markdown="results/table1.md",
        latex="results/table1.tex",
        spread=report("results/spread.csv", caption="../report/spread.rst", category="Tables"),
        differences=report("results/differences.csv", caption="../report/differences.rst", category="Tables"),
        metrics="results/metrics.json",
        curves="results/curves.csv",
    log:
        "logs/table1.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "table1"),
    shell:
        step("table1")


rule table2:
    """The ablations of protocat."""
    input:
        ablations=needs("ablations", "table2"),
        variants=needs("variants", "table2"),
    output:
        table=report("results/table2.csv", caption="../report/table2.rst", category="Tables"),
        markdown="results/table2.md",
        latex="results/table2.tex",
        figure=report("results/figure3.png", caption="../report/figure3.rst", category="Figures"),
    log:
        "logs/table2.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "table2"),
    shell:
        step("table2")


rule sweep:
    """Scores by shots and by ways."""
    input:
        scores=needs("sweep", "sweep"),
    output:
        table=report("results/sweep.csv", caption="../report/sweep.rst", category="Tables"),
    log:
        "logs/sweep.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "sweep"),
    shell:
        step("sweep")


rule robustness:
    """Scores under noise and other bad conditions."""
    input:
        scores=needs("robustness", "robustness"),
    output:
        table=report("results/robustness.csv", caption="../report/robustness.rst", category="Tables"),
    log:
        "logs/robustness.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "robustness"),
    shell:
        step("robustness")


rule report:
    """All of it on one page, with curves, mistakes and crops."""
    input:
        shards=needs("shards", "report"),
        split=needs("split", "report"),
        encoders=needs("encoder", "report"),
        trained=needs("trained", "report"),
        scores=needs("scores", "report"),
        sweep=needs("sweep", "report"),
        robustness=needs("robustness", "report"),
        ablations=needs("ablations", "report"),
        variants=needs("variants", "report"),
        attention=needs("attention", "report"),
    output:
        page=report("results/report.html", caption="../report/report.rst", category="Figures"),
    log:
        "logs/report.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "report"),
    shell:
        step("report")


rule publish_model:
    """The exported model, under the name that users copy it from."""
    input:
        export=needs("export", "model-{corpus}"),
    output:
        card="results/models/{corpus}/model.json",
    log:
        "logs/{corpus}/model.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "model-{corpus}"),
    shell:
        step("publish_model")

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


rule breakdown:
    """Accuracy by word and by speaker."""
    input:
        scores=needs("scores", "breakdown"),
    output:
        words=report("results/by_word.csv", caption="../report/by_word.rst", category="Tables"),
        speakers=report("results/by_speaker.csv", caption="../report/by_speaker.rst", category="Tables"),
        markdown=["results/by_word.md", "results/by_speaker.md"],
        latex=["results/by_word.tex", "results/by_speaker.tex"],
    log:
        "logs/breakdown.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "breakdown"),
    shell:
        step("breakdown")


rule transfer:
    """The scores of the model that `score_model` names."""
    input:
        scores=needs("transfer", "transfer"),
    output:
        table=report("results/transfer.csv", caption="../report/transfer.rst", category="Tables"),
    log:
        "logs/transfer.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=2000,
    params:
        job=lambda wildcards: job_file(wildcards, "transfer"),
    shell:
        step("transfer")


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
        transfer=needs("transfer", "report"),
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

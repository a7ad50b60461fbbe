# Scores, and everything that shows them.


rule spice:
    input:
        PLAN.inputs("spice"),
    output:
        FILES.spice,
    params:
        request=PLAN.request("spice"),
    log:
        "results/logs/spice/{dataset}.log",
    benchmark:
        "results/benchmarks/spice/{dataset}.tsv"
    conda:
        RUN.conda
    localrule: True
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(2000),
        runtime=growing(60),
    shell:
        RUN.command()


rule score:
    input:
        PLAN.inputs("score"),
    output:
        FILES.scores,
    params:
        request=PLAN.request("score"),
    log:
        "results/logs/score/{dataset}.log",
    benchmark:
        "results/benchmarks/score/{dataset}.tsv"
    conda:
        RUN.conda
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(16000),
        runtime=growing(720),
    shell:
        RUN.command()


rule scores_csv:
    input:
        PLAN.inputs("scores_csv"),
    output:
        "results/scores.csv",
    params:
        request=PLAN.request("scores_csv"),
    log:
        "results/logs/scores_csv/all.log",
    benchmark:
        "results/benchmarks/scores_csv/all.tsv"
    conda:
        RUN.conda
    localrule: True
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(2000),
        runtime=growing(30),
    shell:
        RUN.command()


rule table:
    input:
        PLAN.inputs("table"),
    output:
        multiext("results/tables/{name}", ".md", ".csv", ".tex"),
    params:
        request=PLAN.request("table"),
    log:
        "results/logs/table/{name}.log",
    benchmark:
        "results/benchmarks/table/{name}.tsv"
    wildcard_constraints:
        name=PLAN.pattern(PLAN.tables()),
    conda:
        RUN.conda
    localrule: True
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(4000),
        runtime=growing(30),
    shell:
        RUN.command()


rule figure:
    input:
        PLAN.inputs("figure"),
    output:
        multiext("results/figures/{name}", ".png", ".pdf"),
    params:
        request=PLAN.request("figure"),
    log:
        "results/logs/figure/{name}.log",
    benchmark:
        "results/benchmarks/figure/{name}.tsv"
    wildcard_constraints:
        name=PLAN.pattern(PLAN.figures()),
    conda:
        RUN.conda
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(8000),
        runtime=growing(30),
    shell:
        RUN.command()


rule page:
    input:
        PLAN.inputs("page"),
    output:
        "results/report.html",
    params:
        request=PLAN.request("page"),
    log:
        "results/logs/page/all.log",
    benchmark:
        "results/benchmarks/page/all.tsv"
    conda:
        RUN.conda
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(8000),
        runtime=growing(60),
    shell:
        RUN.command()

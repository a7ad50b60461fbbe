# The networks and their features, or else a release's features.


# Local, since a cluster's nodes may have no internet.
rule fetch:
    input:
        PLAN.inputs("fetch"),
    output:
        FILES.weights("{stage}"),
    params:
        request=PLAN.request("fetch"),
    log:
        "results/logs/fetch/{dataset}/{stage}.log",
    benchmark:
        "results/benchmarks/fetch/{dataset}/{stage}.tsv"
    wildcard_constraints:
        stage="regions|appearance|motion",
    conda:
        RUN.conda
    localrule: True
    priority: 1
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(4000),
        runtime=growing(120),
    shell:
        RUN.command()


rule train_detector:
    input:
        PLAN.inputs("train_detector"),
    output:
        directory(FILES.network("regions")),
    params:
        request=PLAN.request("train_detector"),
    log:
        "results/logs/train_detector/{dataset}.log",
    benchmark:
        "results/benchmarks/train_detector/{dataset}.tsv"
    conda:
        RUN.conda
    priority: 1
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(8000),
        runtime=growing(240),
    shell:
        RUN.command(GPU)


rule train_motion:
    input:
        PLAN.inputs("train_motion"),
    output:
        directory(FILES.network("motion")),
    params:
        request=PLAN.request("train_motion"),
    log:
        "results/logs/train_motion/{dataset}.log",
    benchmark:
        "results/benchmarks/train_motion/{dataset}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(8000),
        runtime=growing(240),
    shell:
        RUN.command(GPU)


rule regions:
    input:
        PLAN.inputs("regions"),
    output:
        store("regions"),
    params:
        request=PLAN.request("regions"),
    log:
        "results/logs/regions/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/regions/{dataset}/{shard}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(imported=False),
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(12000),
        runtime=growing(720),
    shell:
        RUN.command(GPU)


rule appearance:
    input:
        PLAN.inputs("appearance"),
    output:
        store("appearance"),
    params:
        request=PLAN.request("appearance"),
    log:
        "results/logs/appearance/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/appearance/{dataset}/{shard}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(imported=False),
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(12000),
        runtime=growing(720),
    shell:
        RUN.command(GPU)


rule motion:
    input:
        PLAN.inputs("motion"),
    output:
        store("motion"),
    params:
        request=PLAN.request("motion"),
    log:
        "results/logs/motion/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/motion/{dataset}/{shard}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(imported=False),
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(12000),
        runtime=growing(720),
    shell:
        RUN.command(GPU)


rule import_features:
    input:
        PLAN.inputs("import_features"),
    output:
        store("regions"),
        store("appearance"),
        store("motion"),
        FILES.failures("{shard}"),
    params:
        request=PLAN.request("import_features"),
    log:
        "results/logs/import_features/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/import_features/{dataset}/{shard}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(imported=True),
    conda:
        RUN.conda
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(8000),
        runtime=growing(480),
    shell:
        RUN.command()


rule classes:
    input:
        PLAN.inputs("classes"),
    output:
        directory(FILES.classes),
    params:
        request=PLAN.request("classes"),
    log:
        "results/logs/classes/{dataset}.log",
    benchmark:
        "results/benchmarks/classes/{dataset}.tsv"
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


rule recall:
    input:
        PLAN.inputs("recall"),
    output:
        FILES.recall,
    params:
        request=PLAN.request("recall"),
    log:
        "results/logs/recall/{dataset}.log",
    benchmark:
        "results/benchmarks/recall/{dataset}.tsv"
    conda:
        RUN.conda
    priority: 1
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(4000),
        runtime=growing(60),
    shell:
        RUN.command()

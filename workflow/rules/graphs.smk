# HAST's initial graphs.


rule knn:
    input:
        PLAN.inputs("knn"),
    output:
        store("knn"),
    params:
        request=PLAN.request("knn"),
    log:
        "results/logs/knn/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/knn/{dataset}/{shard}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(4000),
        runtime=growing(120),
    shell:
        RUN.command(GPU)


rule train_relations:
    input:
        PLAN.inputs("train_relations"),
    output:
        directory(FILES.network("relations")),
    params:
        request=PLAN.request("train_relations"),
    log:
        "results/logs/train_relations/{dataset}.log",
    benchmark:
        "results/benchmarks/train_relations/{dataset}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(24000),
        runtime=growing(1440),
    shell:
        RUN.command(GPU)


rule relation:
    input:
        PLAN.inputs("relation"),
    output:
        store("relation"),
    params:
        request=PLAN.request("relation"),
    log:
        "results/logs/relation/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/relation/{dataset}/{shard}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(8000),
        runtime=growing(240),
    shell:
        RUN.command(GPU)

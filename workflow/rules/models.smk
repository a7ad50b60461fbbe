# Training, and what each model says. Checkpoints are not outputs: Snakemake would delete them.


rule fit:
    input:
        PLAN.inputs("fit"),
    output:
        directory(FILES.trained("{variant}", "{seed}")),
    params:
        request=PLAN.request("fit"),
    log:
        "results/logs/fit/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/fit/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS * PROCESSES
    resources:
        gpu=GPU * PROCESSES,
        mem_mb=growing(16000 * PROCESSES),
        runtime=growing(1440),
        nodes=1,
    shell:
        RUN.command(GPU * PROCESSES, PROCESSES)


rule model:
    input:
        PLAN.inputs("model"),
    output:
        directory(FILES.model("{variant}", "{seed}")),
    params:
        request=PLAN.request("model"),
    log:
        "results/logs/model/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/model/{dataset}/{variant}/seed{seed}.tsv"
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


rule predict:
    input:
        PLAN.inputs("predict"),
    output:
        [FILES.predictions("{variant}", "{seed}", split) for split in SCORED_SPLITS],
    params:
        request=PLAN.request("predict"),
    log:
        "results/logs/predict/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/predict/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        gpu=GPU,
        mem_mb=growing(12000),
        runtime=growing(120),
    shell:
        RUN.command(GPU)


rule submission:
    input:
        PLAN.inputs("submission"),
    output:
        directory(FILES.submission("{variant}", "{seed}")),
    params:
        request=PLAN.request("submission"),
    log:
        "results/logs/submission/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/submission/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(4000),
        runtime=growing(30),
    shell:
        RUN.command()

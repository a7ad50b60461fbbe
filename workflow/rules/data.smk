# From annotations and videos to sampled frames. These go first, so that bad videos show early,
# unless frames are dropped: then extraction goes first, so that few exist at a time.


rule generate:
    input:
        PLAN.inputs("generate"),
    output:
        directory(FILES.generated),
    params:
        request=PLAN.request("generate"),
    log:
        "results/logs/generate/{dataset}.log",
    benchmark:
        "results/benchmarks/generate/{dataset}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(generated=True),
    conda:
        RUN.conda
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(2000),
        runtime=growing(30),
    shell:
        RUN.command()


rule corpus:
    input:
        PLAN.inputs("corpus"),
    output:
        FILES.corpus,
    params:
        request=PLAN.request("corpus"),
    log:
        "results/logs/corpus/{dataset}.log",
    benchmark:
        "results/benchmarks/corpus/{dataset}.tsv"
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


rule decode:
    input:
        PLAN.inputs("decode"),
    output:
        store("index"),
    params:
        request=PLAN.request("decode"),
    log:
        "results/logs/decode/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/decode/{dataset}/{shard}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(imported=False),
    conda:
        RUN.conda
    priority: 2
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(4000),
        runtime=growing(240),
    shell:
        RUN.command()


rule sample:
    input:
        PLAN.inputs("sample"),
    output:
        store("frames") if RUN.machine.keep_frames else temp(store("frames")),
        FILES.failures("{shard}"),
    params:
        request=PLAN.request("sample"),
    log:
        "results/logs/sample/{dataset}/{shard}.log",
    benchmark:
        "results/benchmarks/sample/{dataset}/{shard}.tsv"
    wildcard_constraints:
        dataset=PLAN.dataset_pattern(imported=False),
    conda:
        RUN.conda
    priority: 2 if RUN.machine.keep_frames else -1
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(6000),
        runtime=growing(720),
    shell:
        RUN.command()


rule screen:
    input:
        PLAN.inputs("screen"),
    output:
        FILES.usable,
    params:
        request=PLAN.request("screen"),
    log:
        "results/logs/screen/{dataset}.log",
    benchmark:
        "results/benchmarks/screen/{dataset}.tsv"
    conda:
        RUN.conda
    localrule: True
    retries: 0
    priority: 3
    threads: 1
    resources:
        gpu=0,
        mem_mb=growing(4000),
        runtime=growing(30),
    shell:
        RUN.command()

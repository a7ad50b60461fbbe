# Captions for the videos of `caption.videos`. The caption folder's own files are not outputs:
# Snakemake would delete them, and a person may have edited them.
from vidgraph.workflow.ending import plain_errors

CAPTIONS = RUN.captions  # See vidgraph/workflow/plan/captions.py.
CAPTION_GPUS = GPU if CAPTIONS.needs_torch else 0
LIGHT = CAPTIONS.is_light
CAPTION_CONDA = None if LIGHT else RUN.conda
DETECTOR = CAPTIONS.config.boxes.model if CAPTIONS.settings.boxes else None


def shard_outcomes(_):
    with plain_errors():
        return expand("results/captions/.vidgraph/run/{shard}.json", shard=CAPTIONS.shards)


# Local, since a cluster's nodes may have no internet.
rule caption_fetch:
    input:
        model=lambda _: local(str(CAPTIONS.own_model)) if CAPTIONS.own_model else [],
    output:
        outcome="results/captions/.vidgraph/run/fetch.json",
    params:
        settings=lambda _: CAPTIONS.settings,
        detector=lambda _: DETECTOR,
        model_status=lambda _: CAPTIONS.model_status,
        folder=lambda _: CAPTIONS.folder,
    log:
        "results/logs/caption_fetch.log",
    benchmark:
        "results/benchmarks/caption_fetch.tsv"
    localrule: True
    conda:
        CAPTION_CONDA
    resources:
        mem_mb=growing(4000),
        runtime=minutes(120),
    shell:
        stage("captions:fetch", light=LIGHT)


rule caption_shard:
    input:
        fetched="results/captions/.vidgraph/run/fetch.json",
    output:
        outcome="results/captions/.vidgraph/run/{shard}.json",
    params:
        settings=lambda _: CAPTIONS.settings,
        detector=lambda _: DETECTOR,
        min_score=lambda _: CAPTIONS.config.min_box_score,
        total=lambda _: CAPTIONS.config.shards,
        videos=lambda w: CAPTIONS.shards.get(w.shard),
        # These change a local model's captions, and all shards must agree on them.
        device=lambda _: CAPTIONS.is_local and [GPU, RUN.machine.compute.mixed_precision],
        folder=lambda _: CAPTIONS.folder,
    log:
        "results/logs/caption_shard/{shard}.log",
    benchmark:
        "results/benchmarks/caption_shard/{shard}.tsv"
    conda:
        CAPTION_CONDA
    threads: LARGE_THREADS if CAPTIONS.needs_torch else 1
    resources:
        **(gpus() if CAPTION_GPUS else {}),
        mem_mb=growing(12000 if CAPTIONS.needs_torch else 4000),
        runtime=minutes(720, resumes=True),
    shell:
        stage("captions:caption_shard", CAPTION_GPUS, light=LIGHT)


rule caption_page:
    input:
        outcomes=shard_outcomes,
    output:
        page="results/captions/review.html",
    params:
        settings=lambda _: CAPTIONS.settings,
        shards=lambda _: CAPTIONS.shards,  # A shard that has lost its last video has no job.
        folder=lambda _: CAPTIONS.folder,
    log:
        "results/logs/caption_page.log",
    benchmark:
        "results/benchmarks/caption_page.tsv"
    localrule: True
    conda:
        CAPTION_CONDA
    resources:
        mem_mb=growing(2000),
        runtime=minutes(60),
    shell:
        stage("captions:page", light=LIGHT)


# Apart from the page, which Snakemake would delete if its job failed on a bad video.
rule captions:
    input:
        page="results/captions/review.html",
        outcomes=shard_outcomes,
    output:
        outcome="results/captions/.vidgraph/run/done.json",
    params:
        skip=lambda _: CAPTIONS.config.on_bad_video == "skip",
        folder=lambda _: CAPTIONS.folder,
    log:
        "results/logs/captions.log",
    benchmark:
        "results/benchmarks/captions.tsv"
    localrule: True
    retries: 0  # It only reports.
    conda:
        CAPTION_CONDA
    resources:
        mem_mb=growing(1000),
        runtime=minutes(10),
    shell:
        stage("captions:check", light=LIGHT)

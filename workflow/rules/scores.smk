# Scores of each data set's predictions.
from vidgraph.errors import VidgraphError

SPLITS = ("val", "test")


# Apart from scoring, which may run without the internet.
rule spice:
    output:
        jars="results/{dataset}/spice-jars.json",
    params:
        choice=setting("scores.spice"),
    log:
        "results/logs/spice/{dataset}.log",
    benchmark:
        "results/benchmarks/spice/{dataset}.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(2000),
        runtime=minutes(60),
    shell:
        stage("scores:spice")


# Another system's captions.
rule outside:
    input:
        files=planned(lambda plan, w: [*map(local, plan.tables.outside_files(w.name))]),
        corpus="results/{dataset}/usable.json",
    output:
        val="results/{dataset}/outside/{name}/val.json",
        test="results/{dataset}/outside/{name}/test.json",
    params:
        paths=planned(lambda plan, w: plan.dataset.outside[w.name]),
        code=code("metrics.outside"),
    log:
        "results/logs/outside/{dataset}/{name}.log",
    benchmark:
        "results/benchmarks/outside/{dataset}/{name}.tsv"
    wildcard_constraints:
        name=any_of(name for plan in PLANS.values() for name in plan.dataset.outside),
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(30),
    shell:
        stage("scores:outside")


def prediction_files(plan, _):
    outside = {
        f"predictions/{name}/0/{split}": f"results/{plan.name}/"
        + f"{plan.tables.outside_folder(name)}/{split}.json"
        for name in plan.dataset.outside
        for split in SPLITS
    }
    return outside | {
        f"predictions/{variant}/{seed}/{split}": f"results/{plan.name}/"
        + final_predictions(plan, variant, plan.models.predicted_seed(variant, seed), split)
        for variant in plan.tables.distinct()
        for seed in plan.models.seeds
        for split in SPLITS
    }


# Local, since a cluster's nodes may have no internet.
rule match_fetch:
    output:
        record="results/{dataset}/weights/match.json",
    params:
        code=code("captioning.check"),
    log:
        "results/logs/match_fetch/{dataset}.log",
    benchmark:
        "results/benchmarks/match_fetch/{dataset}.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(2000),
        runtime=minutes(120),
    shell:
        stage("match:fetch")


rule match_frames:
    input:
        network="results/{dataset}/weights/match.json",
        corpus="results/{dataset}/usable.json",
        indexes=every_shard("results/{dataset}/stores/index/{shard}.h5"),
    output:
        store="results/{dataset}/stores/match-frames/000.h5",
    params:
        root=root,
        pool=planned(lambda plan, _: plan.pool("match-frames")),
        code=code("captioning.check"),
    log:
        "results/logs/match_frames/{dataset}.log",
    benchmark:
        "results/benchmarks/match_frames/{dataset}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        **gpus(),
        mem_mb=growing(8000),
        runtime=minutes(720, resumes=True),
    shell:
        stage("match:embed_frames", GPU)


rule match_captions:
    input:
        unpack(planned(prediction_files)),
        network="results/{dataset}/weights/match.json",
        corpus="results/{dataset}/usable.json",
    output:
        store="results/{dataset}/stores/match-captions/000.h5",
    params:
        variants=planned(lambda plan, _: plan.tables.scored_variants()),
        seeds=setting("seeds"),
        pool=planned(lambda plan, _: plan.pool("match-captions")),
        code=code("captioning.check"),
    log:
        "results/logs/match_captions/{dataset}.log",
    benchmark:
        "results/benchmarks/match_captions/{dataset}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        **gpus(),
        mem_mb=growing(8000),
        runtime=minutes(720, resumes=True),
    shell:
        stage("match:embed_captions", GPU)


def embeddings(plan, _):
    if plan.config.scores.match and plan.imported:
        raise VidgraphError(
            f"`scores.match` needs videos, and {plan.name} has released features instead. "
            "Set it to false, for this data set alone under `per_dataset`."
        )
    kinds = ("frames", "captions") if plan.config.scores.match else ()
    return {f"embedded/{kind}": f"results/{plan.name}/stores/match-{kind}/000.h5" for kind in kinds}


rule score:
    input:
        unpack(planned(embeddings)),
        unpack(planned(prediction_files)),
        corpus="results/{dataset}/usable.json",
        jars=when(lambda plan, _: plan.config.scores.spice, "results/{dataset}/spice-jars.json"),
    output:
        scores="results/{dataset}/scores.json",
    params:
        variants=planned(lambda plan, _: plan.tables.scored_variants()),
        trainings=planned(lambda plan, _: plan.tables.trainings(plan.dataset.chosen)),
        against=planned(lambda plan, _: plan.tables.compared_with()),
        shuffled=planned(lambda plan, _: next(iter(plan.dataset.full_models.values()))),
        seeds=setting("seeds"),
        settings=setting("scores"),
        saved=planned(lambda plan, _: plan.root / "score-progress"),
        code=code("metrics.run_scores"),
    log:
        "results/logs/score/{dataset}.log",
    benchmark:
        "results/benchmarks/score/{dataset}.tsv"
    conda:
        RUN.conda
    resources:
        mem_mb=growing(16000),
        runtime=minutes(720),
    shell:
        stage("scores:score")


def sweep_predictions(plan, _):
    return {
        f"predictions/{variant}/{seed}/val": f"results/{plan.name}/"
        + final_predictions(plan, variant, plan.models.predicted_seed(variant, seed), "val")
        for variant in map(plan.models.predicted_as, plan.dataset.swept)
        for seed in plan.models.seeds
    }


# It is given no test predictions, so nothing can be chosen on them.
rule score_sweep:
    input:
        unpack(planned(sweep_predictions)),
        corpus="results/{dataset}/usable.json",
    output:
        scores="results/{dataset}/sweep-scores.json",
    params:
        variants=planned(lambda plan, _: plan.tables.swept_variants()),
        trainings=planned(lambda plan, _: plan.tables.trainings(plan.dataset.swept)),
        against=planned(lambda plan, _: plan.dataset.swept),
        shuffled="",
        seeds=setting("seeds"),
        settings=planned(lambda plan, _: {"resamples": plan.config.scores.resamples}),
        code=code("metrics.run_scores"),
    log:
        "results/logs/score_sweep/{dataset}.log",
    benchmark:
        "results/benchmarks/score_sweep/{dataset}.tsv"
    conda:
        RUN.conda
    resources:
        mem_mb=growing(16000),
        runtime=minutes(720),
    shell:
        stage("scores:score")

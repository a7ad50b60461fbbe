# Whether each model uses what it is given. Nothing here reads the test split.
def measured_models(plan, _):
    found = {}
    for variant in plan.tables.distinct():
        seeds = {plan.models.predicted_seed(variant, seed): None for seed in plan.models.seeds}
        found[f"models/{variant}"] = [f"results/{plan.name}/models/{variant}/seed{s}" for s in seeds]
        for store in plan.models.reads(variant):
            paths = (f"results/{plan.name}/stores/{store}/{shard}.h5" for shard in plan.shards)
            found[f"stores/{store}"] = [*paths]
    return found


def measuring_code(plan, _):
    return {
        variant: source_digest("vidgraph.importance.measure", plan.models.family(variant).model)
        for variant in plan.tables.distinct()
    }


def most_threads(plan, _):
    large = any(plan.models.family(variant).large for variant in plan.tables.distinct())
    return LARGE_THREADS if large else NETWORK_THREADS


rule input_importance:
    input:
        unpack(planned(measured_models)),
        corpus="results/{dataset}/usable.json",
    output:
        importance="results/{dataset}/inputs.json",
    params:
        resamples=setting("scores.resamples"),
        saved=planned(lambda plan, _: plan.root / "inputs-progress"),
        family_code=planned(measuring_code),
        code=code("importance.compare"),
    log:
        "results/logs/input_importance/{dataset}.log",
    benchmark:
        "results/benchmarks/input_importance/{dataset}.tsv"
    priority: 1  # One long job, so the many short `predict` jobs run beside it.
    conda:
        RUN.conda
    threads: planned(most_threads)
    resources:
        **gpus(),
        mem_mb=growing(12000),
        runtime=minutes(720, resumes=True),
    shell:
        stage("importance:input_importance", GPU)

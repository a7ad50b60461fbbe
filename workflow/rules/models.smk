# Training, and what each model says. Checkpoints are not outputs: Snakemake would delete them.
from vidgraph.cache.keys import non_defaults
from vidgraph.models.card import ExtractionRecipe


def reads(store):
    return lambda plan, w: store in plan.models.reads(w.variant)


def stores_read(plan, w):
    """Only those that the variant's family asks for."""
    path = "results/{dataset}/stores/{store}/{shard}.h5"
    return {
        f"stores/{store}": expand(path, dataset=plan.name, store=store, shard=plan.shards)
        for store in plan.models.reads(w.variant)
    }


def origin_in_this_run(plan, w):
    if parent := plan.models.recipe(w.variant).train.continues:
        return f"results/{plan.name}/trained/{plan.models.trained_as(parent)}/seed{w.seed}"
    origin = plan.models.origin(w.variant)
    return local(str(origin)) if origin and origin.is_relative_to(RUN.results) else []


def family_threads(wildcards):
    large = PLANS[wildcards.dataset].models.family(wildcards.variant).large
    return LARGE_THREADS if large else NETWORK_THREADS


def pretrained_model(plan, w):
    """A network that is read in place is part of the captioner, so training needs it too."""
    return {
        f"networks/{name}": f"results/{plan.name}/weights/{name}.json"
        for name in plan.networks.among(plan.models.reads(w.variant))
        if plan.networks.extractor(name).in_place
    }


rule fit:
    input:
        unpack(planned(stores_read)),
        unpack(planned(pretrained_model)),
        corpus="results/{dataset}/usable.json",
        classes=when(reads("regions"), "results/{dataset}/detector-classes"),
        origin=planned(origin_in_this_run),
    output:
        trained=directory("results/{dataset}/trained/{variant}/seed{seed}"),
    params:
        training=planned(lambda plan, w: plan.models.checked_training(w.variant)),
        outside_weights=planned(lambda plan, w: plan.models.outside_weights(w.variant)),
        checkpoints=planned(lambda plan, w: plan.root / f"checkpoints/{w.variant}/seed{w.seed}"),
        curves=lambda w: RUN.results / f"tensorboard/{w.dataset}/{w.variant}/seed{w.seed}",
        kept=planned(lambda plan, _: plan.kept / "trained"),
    log:
        "results/logs/fit/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/fit/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    threads: lambda wildcards: family_threads(wildcards) * PROCESSES
    resources:
        **gpus(PROCESSES),
        trainings=1,
        mem_mb=growing(16000 * PROCESSES),
        runtime=minutes(1440, resumes=True),
        nodes=1,
    shell:
        stage("models:fit", GPU * PROCESSES, PROCESSES)


def trained_weights(plan, w):
    """Variants that differ only in how they decode share one training."""
    if not plan.models.family(w.variant).trains:
        return []
    return f"results/{plan.name}/trained/{plan.models.trained_as(w.variant)}/seed{w.seed}"


def networks_used(plan, w):
    found = {
        f"networks/{name}": f"results/{plan.name}/weights/{name}.json"
        for name in plan.networks.among(plan.models.reads(w.variant))
    }
    for name in plan.networks.among(plan.models.reads(w.variant)):
        if trained := plan.networks.extractor(name).trained_as:
            found[f"own_networks/{trained}"] = f"results/{plan.name}/networks/{trained}"
    if found and "relation" in plan.models.reads(w.variant):
        found["relations"] = f"results/{plan.name}/networks/relations"
    return found


def extraction(plan, _):
    config = plan.config
    recipe = ExtractionRecipe(config.sampling, plan.networks.window, config.kept_neighbours)
    return None if plan.imported else recipe


rule model:
    input:
        unpack(planned(networks_used)),
        trained=planned(trained_weights),
    output:
        model=directory("results/{dataset}/models/{variant}/seed{seed}"),
    params:
        recipe=planned(lambda plan, w: non_defaults(plan.models.recipe(w.variant), ["family"])),
        extraction=planned(extraction),
    log:
        "results/logs/model/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/model/{dataset}/{variant}/seed{seed}.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(2000),
        runtime=minutes(30),
    shell:
        stage("models:model")


def family_code(plan, w):
    backends = (f"vidgraph.captioning.backends.{name}" for name in ("predict", "trained"))
    return source_digest(*backends, plan.models.family(w.variant).model)


rule predict:
    input:
        unpack(planned(stores_read)),
        model="results/{dataset}/models/{variant}/seed{seed}",
        corpus="results/{dataset}/usable.json",
        classes=when(reads("regions"), "results/{dataset}/detector-classes"),
    output:
        val="results/{dataset}/predictions/{variant}/seed{seed}/val.json",
        test="results/{dataset}/predictions/{variant}/seed{seed}/test.json",
    params:
        code=planned(family_code),
    log:
        "results/logs/predict/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/predict/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    threads: family_threads
    resources:
        **gpus(),
        mem_mb=growing(12000),
        runtime=minutes(120),
    shell:
        stage("predictions:predict", GPU)


# It decodes and waits, so it needs no GPU. Its answers are kept, and a rerun asks only for new ones.
rule predict_served:
    input:
        corpus="results/{dataset}/usable.json",
        indexes=planned(
            lambda plan, _: [f"results/{plan.name}/stores/index/{s}.h5" for s in plan.shards]
        ),
    output:
        val="results/{dataset}/served/{name}/val.json",
        test="results/{dataset}/served/{name}/test.json",
    params:
        settings=planned(lambda plan, w: plan.dataset.outside[w.name]),
        root=root,
        kept=planned(lambda plan, w: plan.root / "served-answers" / w.name),
    log:
        "results/logs/predict_served/{dataset}/{name}.log",
    benchmark:
        "results/benchmarks/predict_served/{dataset}/{name}.tsv"
    wildcard_constraints:
        name=any_of(name for plan in PLANS.values() for name in plan.dataset.outside),
    localrule: True  # A cluster's nodes may not reach the server.
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(720, resumes=True),
    shell:
        stage("served:predict_served")


rule ground:
    input:
        unpack(
            lambda w: {
                f"said/{split}": f"results/{w.dataset}/predictions/{w.variant}/seed{w.seed}/{split}.json"
                for split in ("val", "test")
            }
        ),
        seen=every_shard("results/{dataset}/stores/boxes/{shard}.h5"),
        network="results/{dataset}/weights/boxes.json",
        corpus="results/{dataset}/usable.json",
    output:
        val="results/{dataset}/grounded/{variant}/seed{seed}/val.json",
        test="results/{dataset}/grounded/{variant}/seed{seed}/test.json",
    params:
        min_score=setting("min_box_score"),
        code=code("grounding.predictions"),
    log:
        "results/logs/ground/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/ground/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    threads: NETWORK_THREADS
    resources:
        **gpus(),
        mem_mb=growing(8000),
        runtime=minutes(240),
    shell:
        stage("predictions:ground", GPU)


def final_predictions(plan, variant, seed, split):
    """Within the data set's folder, with boxes if `ground` lists the variant."""
    folder = "grounded" if plan.models.is_grounded(variant) else "predictions"
    return f"{folder}/{variant}/seed{seed}/{split}.json"


rule submission:
    input:
        corpus="results/{dataset}/usable.json",
        predictions=planned(
            lambda plan, w: f"results/{plan.name}/"
            + final_predictions(plan, w.variant, w.seed, "test")
        ),
    output:
        folder=directory("results/{dataset}/submissions/{variant}/seed{seed}"),
    params:
        code=code("metrics.submissions"),
    log:
        "results/logs/submission/{dataset}/{variant}/seed{seed}.log",
    benchmark:
        "results/benchmarks/submission/{dataset}/{variant}/seed{seed}.tsv"
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(30),
    shell:
        stage("predictions:submission")

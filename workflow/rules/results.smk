# The tables, figures and page that show the scores.
from vidgraph.errors import VidgraphError
from vidgraph.report.papers import figures_of, tables_of
from vidgraph.settings.fields import to_json

PAPERS = [paper for plan in PLANS.values() for paper in plan.tables.papers]
TABLES, FIGURES = tables_of(PAPERS), figures_of(PAPERS)  # Name -> its paper.
SWEEPING = [plan for plan in PLANS.values() if plan.dataset.swept]


def shown(wildcards):
    """The data sets in a table, a figure or the whole run, each with the paper to show, if one."""
    paper = (TABLES | FIGURES).get(wildcards.get("name"))
    return [(plan, paper) for plan in PLANS.values() if paper in (None, *plan.tables.papers)]


def summaries(wildcards):
    return {plan.name: plan.tables.summary(paper) for plan, paper in shown(wildcards)}


def files_shown(captions=False, models=False):
    def files(wildcards):
        found = {}
        for plan, paper in shown(wildcards):
            own = {"usable": "usable.json", "scores": "scores.json"}
            if plan.tables.measures_recall:
                own["recall"] = "proposal-recall.json"
            for variant in plan.tables.distinct(paper):
                for split in SPLITS if captions else ():
                    own[f"predictions/{variant}/{split}"] = final_predictions(plan, variant, 0, split)
                if models:
                    seeds = plan.models.seeds
                    own[f"models/{variant}"] = [f"models/{variant}/seed{s}" for s in seeds]
            for name in plan.dataset.outside if captions and paper is None else ():
                folder = plan.tables.outside_folder(name)
                own |= {f"predictions/{name}/{s}": f"{folder}/{s}.json" for s in SPLITS}
            if models:
                own["networks"] = [f"weights/{name}.json" for name in plan.networks.used]
            for name, paths in own.items():
                under = f"results/{plan.name}/{{}}".format
                whole = under(paths) if isinstance(paths, str) else [*map(under, paths)]
                found[f"datasets/{plan.name}/{name}"] = whole
        return found

    return files


def sweep_summaries(_):
    return {plan.name: plan.tables.sweep_summary() for plan in SWEEPING}


def sweep_files(argument):
    files = {"usable": "usable.json", "scores": "sweep-scores.json"}
    return lambda _: {
        f"{argument}/{plan.name}/{name}": f"results/{plan.name}/{file}"
        for plan in SWEEPING
        for name, file in files.items()
    }


rule scores_csv:
    input:
        unpack(files_shown()),
    output:
        table=report("results/scores.csv", category="Tables"),
    params:
        datasets=summaries,
        code=code("report.tables"),
    log:
        "results/logs/scores_csv/all.log",
    benchmark:
        "results/benchmarks/scores_csv/all.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(2000),
        runtime=minutes(30),
    shell:
        stage("results:scores_csv")


rule table:
    input:
        unpack(files_shown()),
    output:
        md="results/tables/{name}.md",
        csv=report("results/tables/{name}.csv", category="Tables"),
        tex="results/tables/{name}.tex",
        tabular="results/tables/{name}.tabular.tex",
    params:
        datasets=summaries,
        code=code("report.tables"),
    log:
        "results/logs/table/{name}.log",
    benchmark:
        "results/benchmarks/table/{name}.tsv"
    wildcard_constraints:
        name=any_of(TABLES),
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(30),
    shell:
        stage("results:table")


rule ranking:
    input:
        unpack(files_shown()),
    output:
        md="results/tables/ranking.md",
        csv=report("results/tables/ranking.csv", category="Tables"),
        tex="results/tables/ranking.tex",
        tabular="results/tables/ranking.tabular.tex",
    params:
        datasets=summaries,
        code=code("report.tables"),
    log:
        "results/logs/ranking/all.log",
    benchmark:
        "results/benchmarks/ranking/all.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(30),
    shell:
        stage("results:table")


def checked_sweeps(wildcards):
    if not SWEEPING:
        raise VidgraphError("The config has no `sweep`. See docs/how-to/extending.md#a-sweep.")
    return sweep_summaries(wildcards)


rule sweep_table:
    input:
        unpack(sweep_files("datasets")),
    output:
        md="results/tables/sweep.md",
        csv=report("results/tables/sweep.csv", category="Tables"),
        tex="results/tables/sweep.tex",
        tabular="results/tables/sweep.tabular.tex",
    params:
        datasets=checked_sweeps,
        code=code("report.tables"),
    log:
        "results/logs/sweep_table/all.log",
    benchmark:
        "results/benchmarks/sweep_table/all.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(30),
    shell:
        stage("results:table")


def of_datasets(**files):
    return lambda _: {
        f"datasets/{name}/{field}": f"results/{name}/{file}"
        for name in PLANS
        for field, file in files.items()
    }


rule inputs_table:
    input:
        unpack(of_datasets(usable="usable.json", inputs="inputs.json")),
    output:
        md="results/tables/inputs.md",
        csv=report("results/tables/inputs.csv", category="Tables"),
        tex="results/tables/inputs.tex",
        tabular="results/tables/inputs.tabular.tex",
    params:
        datasets=summaries,
        code=code("report.tables"),
    log:
        "results/logs/inputs_table/all.log",
    benchmark:
        "results/benchmarks/inputs_table/all.tsv"
    localrule: True
    conda:
        RUN.conda
    resources:
        mem_mb=growing(4000),
        runtime=minutes(30),
    shell:
        stage("results:table")


rule figure:
    input:
        unpack(files_shown(captions=True)),
    output:
        png=report("results/figures/{name}.png", category="Figures"),
        pdf="results/figures/{name}.pdf",
    params:
        datasets=summaries,
        code=code("report.figures"),
    log:
        "results/logs/figure/{name}.log",
    benchmark:
        "results/benchmarks/figure/{name}.tsv"
    wildcard_constraints:
        name=any_of(FIGURES),
    conda:
        RUN.conda
    resources:
        mem_mb=growing(8000),
        runtime=minutes(30),
    shell:
        stage("results:figure")


def settings_shown(_):
    """Less the variants, since the page has each one's own recipe."""
    return {
        name: {key: value for key, value in to_json(plan.config).items() if key != "variants"}
        for name, plan in PLANS.items()
    }


rule page:
    input:
        unpack(files_shown(captions=True, models=True)),
        unpack(of_datasets(inputs="inputs.json")),
        unpack(sweep_files("sweeps")),
    output:
        page=report("results/report.html", category="Report"),
        verdict="results/verdict.txt",
    params:
        datasets=summaries,
        sweeps=sweep_summaries,
        run_file=RUN.run_file,
        settings=settings_shown,
        benchmarks=RUN.results / "benchmarks",
        code=code("report.page"),
    log:
        "results/logs/page/all.log",
    benchmark:
        "results/benchmarks/page/all.tsv"
    conda:
        RUN.conda
    resources:
        mem_mb=growing(8000),
        runtime=minutes(60),
    shell:
        stage("results:page")

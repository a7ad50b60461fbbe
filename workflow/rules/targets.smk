# Short names for groups of files.


localrules:
    weights,
    features,
    graphs,
    train,
    scores,
    tables,
    figures,
    submissions,
    report,


rule weights:
    input:
        PLAN.gather(lambda jobs: jobs.fetched_weights()),


rule features:
    input:
        PLAN.gather(lambda jobs: jobs.features() + jobs.recalls()),


rule graphs:
    input:
        PLAN.gather(lambda jobs: jobs.graphs()),


rule train:
    input:
        PLAN.gather(lambda jobs: jobs.models() + jobs.recalls()),


rule scores:
    input:
        "results/scores.csv",


rule tables:
    input:
        rules.scores.input,
        expand("results/tables/{name}.{kind}", name=PLAN.tables(), kind=["md", "csv", "tex"]),


rule figures:
    input:
        expand("results/figures/{name}.{kind}", name=PLAN.figures(), kind=["png", "pdf"]),


rule submissions:
    input:
        PLAN.gather(lambda jobs: jobs.submissions()),


rule report:
    input:
        "results/report.html",

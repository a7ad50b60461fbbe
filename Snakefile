# vidgraph's workflow: raw videos -> features -> graphs -> models -> scores -> tables.
# docs/stages.md describes each rule. The settings come from config.yaml.


include: "workflow/rules/common.smk"
include: "workflow/rules/targets.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/graphs.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/results.smk"


rule all:
    default_target: True
    localrule: True
    input:
        rules.train.input,
        rules.tables.input,
        rules.figures.input,
        rules.report.input,
        PLAN.gather(lambda jobs: jobs.submissions()),

# vidgraph's workflow: raw videos -> features -> graphs -> models -> scores -> tables.
# docs/reference/stages.md describes each rule. The settings come from config.yaml.


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/graphs.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/inputs.smk"
include: "workflow/rules/scores.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/captions.smk"
include: "workflow/rules/targets.smk"


REQUESTS.attach(rules)


rule all:
    default_target: True
    localrule: True
    input:
        of_each_dataset(model_folders, proposal_recall, submission_folders),
        rules.tables.input,
        rules.figures.input,
        rules.report.input,

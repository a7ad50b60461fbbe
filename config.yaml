# The settings of a run in this clone: the demo, which needs no download.
# workflow/presets/demo.yaml holds its settings. Whatever you add here overrides them.
# docs/reference/configuration.md lists every setting, and the other presets.
preset: demo

# seeds: 3
# variants:
#   wide-lsg: {extends: lsg, model: {hidden_width: 128}}

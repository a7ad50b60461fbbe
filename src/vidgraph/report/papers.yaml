# Each paper's tables and figures. papers.py says what the keys mean.
# Its recipes and variants are in project/papers.yaml, and its own numbers in published.yaml.

# Where only some variants can be shown, these come first.
foremost: [d-lsg, knn-hast, rg-hast, vlm, lsg]

papers:
  dlsg:
    name: D-LSG
    sweeps:
      visual_words:
        {base: lsg, prefix: lsg-k, key: model.visual_words, label: Visual words, symbol: K}
    every_table:
      metrics: [BLEU-4, METEOR, ROUGE-L, CIDEr]
    tables:
      dlsg-table1:
        title: "D-LSG Table 1: comparison with other methods"
        split: test
        rows: [d-lsg]
      dlsg-table2:
        title: "D-LSG Table 2: ablations"
        split: test
        rows: [baseline, cgo-only, lpa-only, lsg, d-lsg]
        own_variants: true
        family: dlsg
        traits:
          CGO: model.conditional_graph
          LPA: model.latent_aggregation
          Validator: critic.enabled
        notes:
          - CGO is the conditional graph operation, and LPA the latent proposal aggregation.
    figures:
      dlsg-figure5:
        kind: sweep
        title: CIDEr of LSG by the number of visual words
        sweep: visual_words
        metric: CIDEr
      dlsg-figure6:
        kind: captions
        title: Captions of test clips

  hast:
    name: HAST
    sweeps:
      neighbours:
        {base: knn-hast, prefix: knn-hast-p, key: graph.neighbours, label: Neighbours, symbol: p}
    every_table:
      protocol: activitynet  # No other compares with the paper's numbers.
      metrics: [BLEU-4, CIDEr, METEOR, SPICE]
      grounding: [F1_all, F1_loc, localization]
      digits: {BLEU-4: 2, F1_all: 2}
    tables:
      hast-table1:
        title: "HAST Table 1: comparison with the baselines"
        split: test
        rows: [masked-transformer, temporal-attention, zhou-gvd, knn-hast, rg-hast]
      hast-table2:
        title: "HAST Table 2: neighbours p in the KNN graph"
        split: val
        sweep: neighbours
      hast-table3:
        title: "HAST Table 3: ablations"
        split: val
        rows:
          [zhou-gvd, knn-hast, hast-no-init, hast-no-refine, hast-no-hierarchy, hast-no-supervision]
        own_variants: true
    figures:
      hast-figure2:
        kind: grounding
        title: Grounded descriptions, and the graph behind them
        family: hast
        baseline: zhou-gvd

  video_lm:
    name: Pretrained model
    tables:
      vlm:
        title: A pretrained video-language model, zero-shot and fine-tuned
        split: test
        metrics: [BLEU-4, METEOR, ROUGE-L, CIDEr]
        rows: [vlm-zero-shot, vlm]
        own_variants: true
        notes:
          - A pretrained model may have seen public data sets, including their test clips, in its pretraining.
          - These metrics reward the references' style, so read vlm-zero-shot's captions too.
    figures:
      vlm-captions:
        kind: captions
        title: Captions of test clips

  grounded:  # No paper: it is shown when a config sets `ground`.
    name: Grounding
    tables:
      grounding:
        title: Grounding, by a model's own attention or by a detector
        split: test
        metrics: [CIDEr]
        grounding: [F1_all, F1_loc, localization]
        with_boxes: true
        notes:
          - >-
            The detector finds the noun phrases of a finished caption, and is not trained on these
            boxes. Its localization is that of the reference sentences, and so the same for every variant.

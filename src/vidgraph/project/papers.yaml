# What every config starts from. A paper's name here is also its recipe's key in a config, a
# choice of `papers`, and something that a variant can extend.
dlsg:
  title: D-LSG
  default: true
  full_model: d-lsg
  optional: [d-lsg-scst]
  recipe:
    family: dlsg
    model: {normalise_regions: true, scale_aggregation: false, standardise_features: true}
  variants:
    d-lsg: {extends: dlsg, critic: {enabled: true}}
    lsg: {extends: dlsg}
    baseline: {extends: lsg, model: {conditional_graph: false, latent_aggregation: false}}
    cgo-only: {extends: lsg, model: {latent_aggregation: false}}
    lpa-only: {extends: lsg, model: {conditional_graph: false}}
    lsg-k1: {extends: lsg, model: {visual_words: 1}}
    lsg-k3: {extends: lsg, model: {visual_words: 3}}
    lsg-k5: {extends: lsg, model: {visual_words: 5}}
    lsg-k8: {extends: lsg, model: {visual_words: 8}}
    lsg-k12: {extends: lsg, model: {visual_words: 12}}
    d-lsg-scst:
      extends: d-lsg
      critic: {enabled: false}
      train:
        continues: d-lsg
        objective: self-critical
        clips_per_step: 16
        captions_per_clip: 1
        epochs: 10
        min_steps: 200
        learning_rate: 5.0e-5
        halve_after: []
        clip_norm: 1

hast:
  title: HAST
  full_model: knn-hast
  scored_on_boxes: true
  recipe:
    family: hast
    text: {max_words: 20, min_count: 4}
    model: {word_width: 512, dropout: 0.5, mask_weak_regions: true}
    graph: {initial: knn}
    train:
      epochs: 40
      batch_size: 240
      learning_rate: 5.0e-4
      decay: 0.8
      clip_norm: 0.1
      teacher_floor: 1
    decode: {beam_size: 1}
  variants:
    knn-hast: {extends: hast}
    rg-hast: {extends: knn-hast, graph: {initial: relation}}
    masked-transformer: {extends: hast, family: masked-transformer, graph: {initial: null}}
    temporal-attention: {extends: hast, family: temporal-attention, graph: {initial: null}}
    zhou-gvd:
      extends: hast
      family: zhou-gvd
      graph: {initial: null}
      loss: {region_attention: 0.05, frame_attention: 0, classification: 0.1}
    knn-hast-p5: {extends: knn-hast, graph: {neighbours: 5}}
    knn-hast-p10: {extends: knn-hast, graph: {neighbours: 10}}
    knn-hast-p20: {extends: knn-hast, graph: {neighbours: 20}}
    knn-hast-p30: {extends: knn-hast, graph: {neighbours: 30}}
    knn-hast-p40: {extends: knn-hast, graph: {neighbours: 40}}
    hast-no-init: {extends: knn-hast, graph: {initial: null}}
    hast-no-refine: {extends: knn-hast, graph: {refine: false}}
    hast-no-hierarchy: {extends: knn-hast, model: {hierarchy: false}}
    hast-no-supervision: {extends: knn-hast, loss: {region_attention: 0, frame_attention: 0}}

video_lm:
  title: A pretrained video-language model
  published: false
  full_model: vlm
  optional: [vlm-scst]
  recipe:
    family: vlm
    train:
      clips_per_step: 2
      accumulate: 2
      captions_per_clip: 20
      epochs: 2
      min_steps: 100
      learning_rate: 4.0e-4
      anneal: true
      clip_norm: 1
      keep_start: true
    decode: {beam_size: 1}
  variants:
    vlm-zero-shot: {extends: video_lm, family: vlm-zero-shot, decode: {beam_size: 1}}
    vlm: {extends: video_lm}
    vlm-scst:
      extends: vlm
      train:
        continues: vlm
        objective: self-critical
        captions_per_clip: 1
        epochs: 1
        min_steps: 70
        learning_rate: 2.0e-5
        keep_start: false

# Figures as the two papers print them. vidgraph measured none of them.
# Values are text so that their digits stay as printed; "-" is a cell that the paper leaves empty.
papers:
  dlsg: >-
    Bai, Wang, Long, Hu, Song, Pagnucco and Guan, Discriminative Latent Semantic Graph for Video
    Captioning
  hast: >-
    Shen, Wu, Xu, Tang, Xiao and Zhuang, Hierarchical Attention Based Spatial-Temporal
    Graph-to-Sequence Learning for Grounded Video Description

tables:
  dlsg-table1:
    datasets: {MSVD: test split, MSR-VTT: test split}
    traits: [Appearance, Motion, Region]
    metrics: [BLEU-4, METEOR, ROUGE-L, CIDEr]
    remark: The paper quotes every row but D-LSG from earlier work.
    rows:
      - method: PickNet
        source: "D-LSG Table 1, quoting its reference [4]"
        traits: [true, false, false]
        values: [52.3 33.3 69.6 76.5, 41.3 27.7 59.8 44.1]
      - method: MARN
        source: "D-LSG Table 1, quoting its reference [17]"
        traits: [true, true, false]
        values: [48.6 35.1 71.9 92.2, 40.4 28.1 60.7 47.1]
      - method: OA-BTG
        source: "D-LSG Table 1, quoting its reference [29]"
        traits: [true, false, true]
        values: [56.9 36.2 - 90.0, 41.4 28.2 - 46.9]
      - method: RMN
        source: "D-LSG Table 1, quoting its reference [22]"
        traits: [true, true, true]
        values: [54.6 36.5 73.4 94.4, 42.5 28.4 61.6 49.6]
      - method: STG
        source: "D-LSG Table 1, quoting its reference [14]"
        traits: [true, true, true]
        values: [52.2 36.9 73.9 93.0, 40.5 28.3 60.9 47.1]
      - method: ORG-TRL
        source: "D-LSG Table 1, quoting its reference [31]"
        traits: [true, true, true]
        values: [54.3 36.4 73.9 95.2, 43.6 28.8 62.1 50.9]
      - method: C-R Reasoning
        source: "D-LSG Table 1, quoting its reference [9]"
        traits: [false, false, true]
        values: [57.0 36.8 - 96.8, "- - - -"]
      - method: D-LSG
        source: D-LSG Table 1
        traits: [true, true, true]
        values: [60.9 37.6 75.2 100.8, 44.6 28.8 62.3 51.2]

  dlsg-table2:
    datasets: {MSVD: test split, MSR-VTT: test split}
    traits: [CGO, LPA, Validator]
    metrics: [BLEU-4, METEOR, ROUGE-L, CIDEr]
    remark: >-
      The authors' training script keeps the best test score, while vidgraph selects on the
      validation split.
    rows:
      - method: baseline
        source: D-LSG Table 2
        traits: [false, false, false]
        values: [53.9 35.4 72.8 92.7, 42.1 27.5 61.1 48.2]
      - method: CGO only
        source: D-LSG Table 2
        traits: [true, false, false]
        values: [56.5 36.8 73.6 96.1, 43.2 28.2 61.9 50.3]
      - method: LPA only
        source: D-LSG Table 2
        traits: [false, true, false]
        values: [55.8 36.1 73.2 95.4, 42.8 28.1 61.7 50.1]
      - method: LSG
        source: D-LSG Table 2
        traits: [true, true, false]
        values: [57.9 37.2 74.1 99.4, 44.5 28.5 62.0 50.7]
      - method: D-LSG
        source: D-LSG Table 2
        traits: [true, true, true]
        values: [60.9 37.6 75.2 100.8, 44.6 28.8 62.3 51.2]

  hast-table1:
    datasets: {ActivityNet-Entities: "test split, dense-captioning protocol"}
    metrics: [BLEU-4, CIDEr, METEOR, SPICE, F1_all, F1_loc]
    remark: Each is the mean of three runs.
    rows:
      - {method: M. Trans, source: HAST Table 1, values: [2.41 46.1 10.6 13.7 - -]}
      - {method: Temp-Attn, source: HAST Table 1, values: [2.17 42.2 10.2 11.8 - -]}
      - {method: ZhouGVD, source: HAST Table 1, values: [2.35 45.5 11.0 14.7 7.59 25.0]}
      - {method: KNN-HAST, source: HAST Table 1, values: [2.61 48.5 11.3 15.1 7.64 26.5]}
      - {method: RG-HAST, source: HAST Table 1, values: [2.65 49.3 11.2 15.2 7.66 26.1]}

  hast-table2:
    datasets: {ActivityNet-Entities: "validation split, dense-captioning protocol"}
    metrics: [BLEU-4, CIDEr, METEOR, SPICE, F1_all, F1_loc]
    remark: The paper prints the CIDEr of p = 10 as 49.6 here and as 49.4 in its Table 3.
    rows:
      - {method: p = 5, source: HAST Table 2, values: [2.70 49.4 11.2 15.2 7.04 23.5]}
      - {method: p = 10, source: HAST Table 2, values: [2.80 49.6 11.3 15.3 7.22 24.9]}
      - {method: p = 20, source: HAST Table 2, values: [2.76 49.4 11.3 15.2 6.91 23.4]}
      - {method: p = 30, source: HAST Table 2, values: [2.71 49.3 11.2 14.9 6.89 23.5]}
      - {method: p = 40, source: HAST Table 2, values: [2.68 48.9 11.1 15.1 6.70 23.2]}

  hast-table3:
    datasets: {ActivityNet-Entities: "validation split, dense-captioning protocol"}
    metrics: [BLEU-4, CIDEr, METEOR, SPICE, F1_all, F1_loc]
    remark: The paper prints the CIDEr of KNN-HAST as 49.4 here and as 49.6 in its Table 2.
    rows:
      - {method: ZhouGVD, source: HAST Table 3, values: [2.59 47.5 11.2 15.1 7.11 24.1]}
      - {method: KNN-HAST, source: HAST Table 3, values: [2.80 49.4 11.3 15.3 7.22 24.9]}
      - {method: -init., source: HAST Table 3, values: [2.60 47.4 11.0 14.7 6.65 22.4]}
      - {method: -refine, source: HAST Table 3, values: [2.70 48.1 11.1 14.8 6.83 23.5]}
      - {method: -hie. attn., source: HAST Table 3, values: [2.70 48.8 11.2 15.0 6.91 23.7]}

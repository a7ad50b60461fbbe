# All five tables: D-LSG on MSVD and MSR-VTT, and HAST-Graph2Seq on ActivityNet-Entities.
# docs/how-to/reproducing.md says where to get the data.
# docs/reference/configuration.md lists every setting.
# Each data set starts from its own preset. A setting at the top level applies to all three.
preset: paper
datasets: [msvd, msrvtt, activitynet]
# on_bad_video: skip     # Leave out missing and broken videos, instead of stopping.

per_dataset:
  msvd:
    preset: msvd
    data: {captions: data/msvd/captions, videos: data/msvd/videos}
  msrvtt:
    preset: msrvtt
    data: {captions: data/msrvtt/captions, videos: data/msrvtt/videos}
  activitynet:
    preset: activitynet
    data: {captions: data/activitynet/captions, videos: data/activitynet/videos}
    relations: {folder: data/visual-genome}

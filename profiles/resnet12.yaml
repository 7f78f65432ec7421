# A ResNet-12 of the size that meets MetAdapt's baseline on FC100, for two CPU cores: the heads on
# it, and the search for α under both readings. reports/resnet12/metadapt-protocol.md has the
# protocol, and docs/parameters.md describes every parameter.
profile: resnet12
seeds: [0]
datasets: [fc100]

methods:
  main: [
    resnet12, resnet12_flip, blurred_stem,
    prototypes, simpleshot, matching, logistic, ridge, svm, finetune,
    soft_kmeans, bd_cspn, laplacian_shot, tim, alpha_tim, pt_map, transductive_finetune,
  ]
  ablate: [
    resnet12_continued, dag_uniform, dag_first_order,
    resnet12_continued_apart, dag_uniform_apart, dag_first_order_apart,
  ]

hardware:
  precision: float32  # So that seeds from different machines are of one recipe.

data:
  fc100: {size: 32}

validation:
  episodes: 400
  images_per_class: 100

pretrain:
  objective: classification
  steps: 6000
  validate_every: 1000
  keep: last
  batch_size: 128
  lr: 0.2
  schedule: one_cycle
  momentum: 0.9
  weight_decay: 0.0005
  label_smoothing: 0.1
  classifier_hidden: 512
  head: svm
  pool: true
  normalise: true
  compiled: true
  backbone:
    widths: [16, 48, 96, 96]
    dropout: 0.0
  augment: {crop_padding: 4, jitter: 0.4, flip: true}

features:
  views: 1

tune:
  trials: 0
  steps: 500
  validate_every: 250

search:
  steps: 1000
  validate_every: 500
  keep: last
  episodes_per_step: 1
  episode: {way: 5, shot: 5, queries: 6}
  pool: false
  head_scale: 25.0
  lr: 0.1
  schedule: cosine
  momentum: 0.9
  weight_decay: 0.0005
  alpha_lr: 0.04
  alpha_lr_end: 0.004
  alpha_weight_decay: 0.0

# What each ablation changes in `search`.
ablate:
  resnet12_continued:
    block: {kind: residual}
    alpha_update: none
  dag_uniform:
    block: &seven {operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]}
    alpha_update: none
  dag_first_order:
    block: *seven
    alpha_update: first_order

evaluate:
  test_episodes: 2000
  val_episodes: 600

also_score:
  imbalance: 2
  methods: [
    prototypes, simpleshot, matching, logistic, ridge, svm, finetune,
    soft_kmeans, bd_cspn, laplacian_shot, tim, alpha_tim, pt_map, transductive_finetune,
  ]

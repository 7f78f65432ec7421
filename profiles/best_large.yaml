# `best` with a third member and resemblance, for two CPU cores. docs/best.md describes it.
profile: best_large
seeds: [0, 1, 2]
datasets: [fc100, cifar_fs]

methods:
  main: [best]

hardware:
  device: auto
  precision: float32  # So that seeds from different machines are of one recipe.

data:
  fc100: {size: 32}
  cifar_fs: {size: 32}

validation:
  episodes: 400
  way: 5
  shots: [1, 5]
  queries: 15
  images_per_class: 100

evaluate:
  way: 5
  shots: [1, 5]
  queries: 15
  test_episodes: 2000
  val_episodes: 100
  seed: 0

also_score:
  imbalance: 2
  methods: [best, best_transductive]

best_members:
  turned:
    steps: 6000
    validate_every: 2000
    keep: last
    batch_size: 256
    widths: [32, 64, 160, 320]
    classifier_hidden: 768
    classifier_layers: 2
    lr: 0.04
    adam_lr: 0.004
    label_smoothing: 0.0
    turned: 0.6
    augment: {crop_padding: 2, jitter: 0.0, flip: true}
    compiled: true
  upright:
    steps: 3200
    validate_every: 1600
    keep: last
    batch_size: 256
    widths: [32, 64, 128, 256]
    classifier_hidden: 512
    classifier_layers: 2
    lr: 0.04
    adam_lr: 0.004
    label_smoothing: 0.1
    turned: 0.0
    augment: {crop_padding: 4, jitter: 0.0, flip: true}
    compiled: true
  direct:
    steps: 6000
    validate_every: 2000
    keep: last
    batch_size: 256
    widths: [32, 64, 160, 320]
    classifier_hidden: 0
    lr: 0.04
    adam_lr: 0.004
    label_smoothing: 0.1
    turned: 0.45
    augment: {crop_padding: 4, jitter: 0.0, flip: true}
    compiled: true

best:
  fc100:
    members: [turned, upright, direct]
    turns: {turned: [0, 1, 2], direct: [0, 2]}
    views: [whole, zoomed]
    patterns: 3
    middle: {weight: 0.41, focus: 1.29, blur: 2.13, whitening: 0.45}
    last: {weight: 1.0, focus: 3.09, blur: 2.09, whitening: 0.34}
    resemblance: {weight: 0.08}
    ridge: 2.0
    centre_prior: 2.0
  cifar_fs:
    members: [direct, turned, upright]
    turns: {direct: [0, 1, 2]}
    views: [whole]
    patterns: 3
    middle: {weight: 0.1, focus: 1.29, blur: 2.13, whitening: 0.45}
    last: {weight: 1.0, focus: 3.09, blur: 2.09, whitening: 0.34}
    resemblance: {weight: 0.3}
    ridge: 2.0
    centre_prior: 8.0

best_single:
  fc100:
    steps: 800
    validate_every: 200
    keep: last
    lr: 0.01
    adam_lr: 0.004
    augment: {crop_padding: 1, jitter: 0.0, flip: true}

best_transductive: {head: soft_kmeans, steps: 3, scale: 8.0}

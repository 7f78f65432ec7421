# One ResNet-12 on FC100, at the accuracy of MetAdapt's published baseline, for two CPU cores.
# It is also the smallest complete lab. docs/parameters.md describes every parameter.
profile: resnet12
seeds: [0]
datasets: [fc100]

methods:
  main: [resnet12]

hardware:
  precision: float32  # So that seeds from different machines are of one recipe.

data:
  fc100: {size: 32}

validation:
  episodes: 400
  images_per_class: 100

pretrain:
  objective: classification
  steps: 4000
  validate_every: 500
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
  backbone:
    widths: [16, 48, 96, 96]
    dropout: 0.0
  augment: {crop_padding: 4, jitter: 0.4, flip: true}

evaluate:
  test_episodes: 2000
  val_episodes: 600

# A first run: synthetic glyphs and tiny networks, offline, in minutes on two cores.
# docs/parameters.md describes every parameter.
profile: demo
seeds: [0]
datasets: [glyphs, symbols]  # The first gets the ablations, and its alpha is transferred.

methods:
  main: [pixels, resnet12, metadapt]
  first_dataset: [
    dag_all_ops, controllers, flip, controllers_shuffled, alpha_oracle,
    dag_all_ops_apart, controllers_apart, flip_apart, metadapt_apart,
    blurred_stem, resnet12_flip, resnet12_finetune,
  ]
  ablate: [
    resnet12_continued, dag_uniform, dag_first_order, dag_second_order,
    dag_uniform_apart, dag_first_order_apart,
  ]
  ablate_with_controllers: [s_metadapt]

plugins:
  controllers:
    set_controllers: {use: shotlab.plugins.set_controller.SetController}

parallel:
  processes: 1

hardware:
  device: auto
  precision: auto

data:
  glyphs: {size: 16}
  symbols: {size: 16}

validation:
  episodes: 20
  way: 5
  shots: [1, 5]
  queries: 10
  images_per_class: 20

pretrain:
  objective: classification
  steps: 200
  validate_every: 50
  batch_size: 64
  lr: 0.1
  schedule: one_cycle
  momentum: 0.9
  weight_decay: 0.0005
  label_smoothing: 0.1
  head: svm
  backbone:
    widths: [8, 16, 24, 24]
    dropout: 0.0
  augment: {crop_padding: 1, jitter: 0.2, flip: true}

features:
  views: 1

tune:
  trials: 3
  startup_trials: 2
  steps: 2
  validate_every: 1
  space:
    lr: {low: 0.0003, high: 0.1, log: true}
    alpha_lr: {low: 0.0003, high: 0.3, log: true}

search:
  steps: 6
  validate_every: 3
  episodes_per_step: 1
  episode: {way: 5, shot: 2, queries: 6}
  warm_start: true
  warm_bias: 0.0
  head_scale: 5.0
  lr: 0.001
  schedule: cosine
  momentum: 0.9
  weight_decay: 0.0005
  alpha_update: second_order
  alpha_lr: 0.0003
  alpha_lr_end: 0.004
  alpha_beta1: 0.5
  alpha_beta2: 0.99
  alpha_weight_decay: 0.001
  temperature: 1.0
  temperature_end: 0.1
  block:
    kind: dag
    operations: [zero, skip, mean3, max3, conv1, conv5+, conv5, conv3+, conv3]
    mixing: softmax

tune_controllers:
  trials: 2
  startup_trials: 2
  steps: 2
  validate_every: 2
  space:
    lr: {low: 0.0003, high: 1.0, log: true}

controllers:
  steps: 6
  validate_every: 3
  validation_episodes: 4
  episodes_per_step: 1
  queries: 6
  bottleneck: 8
  schedule: cosine
  lr: 0.001
  momentum: 0.9
  weight_decay: 0.0005
  way: 5
  shots: [1, 5]

# What each ablation changes in `search`.
ablate:
  resnet12_continued:
    block: {kind: residual}
    alpha_update: none
    w_images: all
    warm_start: true
  dag_uniform:
    block:
      operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]
    alpha_update: none
    w_images: all
    warm_bias: 0.0
  dag_first_order:
    block:
      operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]
    alpha_update: first_order
  dag_second_order:
    block:
      operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]
  s_metadapt:
    block: {mixing: gumbel}
    warm_bias: 3.0  # It takes one operation an edge, so a warm start needs alpha to pick the path.

transfer:
  datasets: [symbols]
  search: {w_images: all}

evaluate:
  way: 5
  shots: [1, 5]
  queries: 15
  test_episodes: 16
  val_episodes: 4
  seed: 0
  finetune: {steps: 1, lr: 0.001, momentum: 0.9, weight_decay: 0.0005}
  oracle: {steps: 3, lr: 0.15, extra_images: 10}
  learners:
    pixels: {model: pixels}
    resnet12: {model: pretrain}
    dag_all_ops: {model: search}
    controllers: {model: controllers, alpha: controllers}
    flip: {model: controllers, alpha: controllers, flip: true}
    metadapt: {model: controllers, alpha: controllers, flip: true, finetune: true}
    s_metadapt: {alpha: controllers, flip: true, finetune: true}
    metadapt_transferred: {alpha: controllers, flip: true, finetune: true}
    controllers_shuffled: {model: controllers, alpha: shuffled}
    alpha_oracle: {model: search, alpha: oracle, episodes: 4}

best_members:
  upright:
    steps: 100
    validate_every: 100
    batch_size: 64
    widths: [8, 16, 32, 32]
    classifier_hidden: 0
    lr: 0.04
    adam_lr: 0.004
    label_smoothing: 0.1
    turned: 0.0
    augment: {crop_padding: 1, jitter: 0.0, flip: true}

best:
  glyphs:
    members: [upright]
    views: [whole]
    middle: {weight: 0.41, focus: 1.29, blur: 2.13, whitening: 0.45}
    last: {weight: 1.0, focus: 3.09, blur: 2.09, whitening: 0.34}

bsmall:
  methods: [maml, bsmall]
  datasets: [glyphs]
  sinusoid_seeds: [0]
  networks: [line]
  settings:  # One model each, as its changes to `classification`.
    glyphs:
      - {way: 5, shot: 1}
  classification:
    steps: 300
    validate_every: 100
    validation_tasks: 10
    tasks_per_step: 1
    lr: 0.005
    schedule: cosine
    inner_steps: 1
    inner_lr: 0.1
    test_steps: 3
    first_order: false
    width: 16
    queries: 5
  dropout:
    maml: null
    bsmall: {kl_weight: 0.00003, kl_ramp: 0.15, log_sigma: -5.0, log_sigma_lr: 0.03}
  sinusoid:
    training:
      steps: 400
      validate_every: 200
      validation_tasks: 50
      lr: 0.02
      schedule: cosine
      tasks_per_step: 25
      inner_steps: 1
      inner_lr: 0.01
      test_steps: 10
      width: 40
      shot: 10
      queries: 10
    dropout: {kl_weight: 0.0001, kl_ramp: 0.15, log_sigma: -5.0, log_sigma_lr: 0.03}
    sweep: [0.001]
    sweep_seeds: [0]
  graphs:
    line: [[0, 1], [1, 2]]
  sensors:
    schemes: [centre, complete, neighbours]
    training: {steps: 40, validate_every: 20}
    dropout: {kl_weight: 0.001, log_sigma_lr: 0.3}
    prune_every: 10
  evaluate:
    images: {queries: 15, test_episodes: 16, val_episodes: 4, seed: 0}
    sinusoid: {shots: [5, 10, 20], points: 100, test_tasks: 50, val_tasks: 20, seed: 0}

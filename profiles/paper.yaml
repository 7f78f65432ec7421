# The papers' own recipes, for a GPU. MetAdapt's epoch is 8,000 episodes in batches of 4: 2,000 steps.
# docs/parameters.md describes every parameter.
profile: paper
seeds: [0]
datasets: [fc100, mini_imagenet]  # The first gets the ablations, and its alpha is transferred.

methods:
  main: [pixels, resnet12, metadapt]
  first_dataset: [
    dag_all_ops, controllers, flip, controllers_shuffled, alpha_oracle,
    dag_all_ops_apart, controllers_apart, flip_apart, metadapt_apart, controllers_shuffled_apart,
    blurred_stem, resnet12_flip, resnet12_finetune,
  ]
  ablate: [
    resnet12_continued, dag_uniform, dag_first_order, dag_second_order,
    resnet12_continued_apart, dag_uniform_apart, dag_first_order_apart, dag_second_order_apart,
  ]
  ablate_with_controllers: [s_metadapt]

plugins:
  controllers:
    set_controllers: {use: shotlab.plugins.set_controller.SetController}
    alpha_fit:
      use: shotlab.plugins.alpha_fit.AlphaFit
      options: {size: 0.03}

parallel:
  processes: 1

hardware:
  device: auto
  precision: auto

data:
  fc100: {size: 32}
  cifar_fs:
    size: 32
    pretrain:
      episode: {shot: 5}
  mini_imagenet:
    size: 84
    pretrain:
      label_smoothing: 0.1
      backbone: {drop_block_size: 5}
      augment: {crop_padding: 8}

validation:
  episodes: 2000
  way: 5
  shots: [1, 5]
  queries: 15
  images_per_class: 600

pretrain:
  objective: episodes
  steps: 120000
  validate_every: 2000
  episodes_per_step: 4
  episode: {way: 5, shot: 15, queries: 6}
  lr: 0.1
  schedule: metaoptnet  # 0.006 from epoch 20, 0.0012 from 40, 0.00024 from 50.
  momentum: 0.9
  weight_decay: 0.0005
  label_smoothing: 0.0
  head: svm
  pool: false
  backbone:
    widths: [64, 160, 320, 640]
    dropout: 0.1
    drop_block_size: 2
    drop_block_ramp: 40000
  augment: {crop_padding: 4, jitter: 0.4, flip: true}

features:
  views: 8

tune:
  trials: 0  # The paper's rates as written. Raise it to tune them.
  startup_trials: 5
  steps: 2000
  validate_every: 500
  space:
    lr: {low: 0.0003, high: 0.1, log: true}
    alpha_lr: {low: 0.0001, high: 0.1, log: true}

search:
  steps: 20000
  validate_every: 2000
  episodes_per_step: 4
  episode: {way: 5, shot: 15, queries: 6}
  warm_start: false
  warm_bias: 0.0
  lr: 0.001
  schedule: constant
  momentum: 0.9
  weight_decay: 0.0005
  alpha_update: second_order
  alpha_lr: 0.0003
  alpha_lr_end: 0.004  # The paper's cosine floor is above its starting rate, so the rate rises.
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
  trials: 0
  startup_trials: 5
  steps: 500
  validate_every: 250
  space:
    lr: {low: 0.0003, high: 1.0, log: true}

controllers:
  steps: 2000
  validate_every: 2000
  validation_episodes: 2000
  episodes_per_step: 4
  queries: 6
  bottleneck: 32
  schedule: constant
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

positive_controls: {noise: {}, families: {}}

transfer:
  datasets: [mini_imagenet]
  search: {w_images: all}

evaluate:
  way: 5
  shots: [1, 5]
  queries: 15
  test_episodes: 2000
  val_episodes: 600
  seed: 0
  finetune: {steps: 10, lr: 0.001, momentum: 0.9, weight_decay: 0.0005}
  oracle: {steps: 20, lr: 0.3, extra_images: 20}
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
    alpha_oracle: {model: search, alpha: oracle}

best_members:
  turned:
    steps: 14000
    validate_every: 2000
    keep: last
    batch_size: 256
    widths: [64, 160, 320, 640]
    classifier_hidden: 768
    classifier_layers: 2
    lr: 0.04
    adam_lr: 0.004
    label_smoothing: 0.0
    turned: 0.6
    augment: {crop_padding: 2, jitter: 0.0, flip: true}
  upright:
    steps: 3200
    validate_every: 1600
    keep: last
    batch_size: 256
    widths: [64, 128, 256, 512]
    classifier_hidden: 512
    classifier_layers: 2
    lr: 0.04
    adam_lr: 0.004
    label_smoothing: 0.1
    turned: 0.0
    augment: {crop_padding: 4, jitter: 0.0, flip: true}

best:
  fc100:
    members: [turned, upright]
    turns: {turned: [0, 1, 2]}
    views: [whole, zoomed]
    patterns: 3
    middle: {weight: 0.41, focus: 1.29, blur: 2.13, whitening: 0.45}
    last: {weight: 1.0, focus: 3.09, blur: 2.09, whitening: 0.34}
    resemblance: {weight: 0.15}
    ridge: 2.0

bsmall:
  methods: [maml, bsmall]
  datasets: [cifar_fs, mini_imagenet]
  sinusoid_seeds: [0, 1, 2]
  networks: [ring]
  settings:  # One model each, as its changes to `classification`.
    cifar_fs:
      - {way: 5, shot: 1}
      - {way: 5, shot: 5, tasks_per_step: 4}
      - {way: 2, shot: 1}
      - {way: 2, shot: 5, tasks_per_step: 4}
    mini_imagenet:
      - {way: 5, shot: 1}
      - {way: 5, shot: 5, tasks_per_step: 4}
  classification:
    steps: 60000
    validate_every: 2000
    validation_tasks: 600
    tasks_per_step: 2
    lr: 0.001
    schedule: constant
    inner_steps: 5
    inner_lr: 0.01
    test_steps: 10
    first_order: false
    width: 32
    init: kaiming
    queries: 15
  dropout:
    maml: null
    bsmall: {kl_weight: 0.00001, kl_ramp: stairs, log_sigma: -8.0, log_sigma_lr: 0.001}
  sinusoid:
    training:
      steps: 60000
      validate_every: 2000
      validation_tasks: 600
      lr: 0.001
      schedule: constant
      tasks_per_step: 25
      inner_steps: 1
      inner_lr: 0.01
      test_steps: 10
      width: 40
      shot: 10
      queries: 10
    dropout: {kl_weight: 0.00001, kl_ramp: stairs, log_sigma: -8.0, log_sigma_lr: 0.001}
    sweep: [0.000001, 0.0001, 0.001]
    sweep_seeds: [0, 1, 2]
  graphs:
    ring: [[0, 1], [1, 2], [2, 3], [3, 0]]
  sensors:
    schemes: [centre, complete, neighbours]
    training: {tasks_per_step: 6}
    dropout: {kl_weight: 0.0001}
    prune_every: 1000
  evaluate:
    images: {queries: 15, test_episodes: 2000, val_episodes: 600, seed: 0}
    sinusoid: {shots: [5, 10, 20], points: 600, test_tasks: 600, val_tasks: 200, seed: 0}

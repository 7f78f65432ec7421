# The real data sets with networks and trainings that are small enough for two CPU cores.
# The protocols for MetAdapt and B-SMALL are beside the report, in reports/laptop/.
# docs/parameters.md describes every parameter.
profile: laptop
seeds: [0, 1, 2, 3, 4]
datasets: [fc100, mini_imagenet]  # The first gets the ablations, and its alpha is transferred.

methods:
  main: [pixels, resnet12, metadapt]
  first_dataset: [
    dag_all_ops, controllers, flip, controllers_shuffled,
    dag_all_ops_apart, controllers_apart, flip_apart, metadapt_apart, controllers_shuffled_apart,
    blurred_stem, resnet12_flip, resnet12_finetune,
    protonet, baseline_plus, relation_net, feat, anil, fomaml,
    prototypes, simpleshot, matching, logistic, ridge, svm, finetune,
    soft_kmeans, bd_cspn, laplacian_shot, tim, alpha_tim, pt_map, transductive_finetune,
  ]
  ablate: [
    resnet12_continued, dag_uniform, dag_first_order, dag_second_order,
    resnet12_continued_apart, dag_uniform_apart, dag_first_order_apart, dag_second_order_apart,
  ]
  ablate_with_controllers: [s_metadapt]

plugins:
  controllers:
    set_controllers: {use: shotlab.plugins.set_controller.SetController}

parallel:
  processes: 1

hardware:
  device: auto
  precision: float32  # So that seeds from different machines are of one recipe.

data:
  fc100: {size: 32}
  cifar_fs: {size: 32}
  mini_imagenet:
    size: 64  # Shrunk from 84 px.
    pretrain: {stem_side: 4, micro_batches: 4, augment: {crop_padding: 4}}
  mini_imagenet_84: {size: 84}

validation:
  episodes: 400
  way: 5
  shots: [1, 5]
  queries: 15
  images_per_class: 100

pretrain:
  objective: classification
  steps: 3000
  validate_every: 1000
  keep: last
  batch_size: 128
  muon_lr: 0.04
  lr: 0.004
  schedule: triangle
  momentum: 0.9
  weight_decay: 0.01
  classifier_hidden: 512
  classifier_layers: 2
  stem_loss: 1.0
  head: svm
  pool: true
  normalise: true
  compiled: true
  backbone:
    widths: [16, 48, 96, 96]
    dropout: 0.0
  augment: {crop_padding: 2, jitter: 0.0, flip: true}

features:
  views: 1

tune:
  trials: 0
  steps: 250
  validate_every: 125

search:
  steps: 500
  validate_every: 250
  keep: last
  episodes_per_step: 1
  episode: {way: 5, shot: 5, queries: 6}
  warm_start: false
  pool: false
  compiled: true
  head_scale: 25.0
  lr: 0.4
  schedule: cosine
  momentum: 0.9
  weight_decay: 0.0005
  alpha_update: second_order
  alpha_lr: 0.08
  alpha_lr_end: 0.004
  alpha_beta1: 0.5
  alpha_beta2: 0.99
  alpha_weight_decay: 0.0
  temperature: 1.0
  temperature_end: 0.1
  block:
    kind: dag
    operations: [zero, skip, mean3, max3, conv1, conv5+, conv5, conv3+, conv3]
    mixing: softmax

tune_controllers:
  trials: 0
  steps: 500
  validate_every: 250

controllers:
  steps: 1200
  validate_every: 1200
  keep: last
  validation_episodes: 40
  episodes_per_step: 1
  queries: 6
  check_tasks: 400
  bottleneck: 16
  conditioned: true
  schedule: cosine
  lr: 0.3
  momentum: 0.9
  weight_decay: 0.0005
  way: 5
  shots: [1, 5]

# What each ablation changes in `search`. In all of them w sees the same half of the images.
ablate:
  resnet12_continued:
    block: {kind: residual}
    alpha_update: none
  dag_uniform:
    block:
      operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]
    alpha_update: none
  dag_first_order:
    block:
      operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]
    alpha_update: first_order
  dag_second_order:
    block:
      operations: [zero, skip, mean3, max3, conv1, conv3+, conv3]
  s_metadapt:
    block: {mixing: gumbel}

positive_controls:
  noise: {}
  families: {controllers: {conditioned: true, lr: 0.3}}

transfer:
  datasets: [mini_imagenet]
  search: {}

evaluate:
  way: 5
  shots: [1, 5]
  queries: 15
  test_episodes: 2000
  val_episodes: 100
  seed: 0
  centre_prior: 2.0
  finetune: {steps: 2, lr: 3.0, momentum: 0.9, weight_decay: 0.0005}
  learners:
    # The rows of the paper's tables share their episodes. Fixed networks are quick to score.
    resnet12: &fixed {episodes: 1000, val_episodes: 600}
    resnet12_flip: &adapting {episodes: 1000, val_episodes: 40}
    resnet12_finetune: *adapting
    blurred_stem: *fixed
    resnet12_continued: *fixed
    dag_uniform: *fixed
    dag_first_order: *fixed
    dag_second_order: *fixed
    dag_all_ops: *fixed
    controllers: *adapting
    flip: *adapting
    metadapt: *adapting
    resnet12_continued_apart: *fixed
    dag_uniform_apart: *fixed
    dag_first_order_apart: *fixed
    dag_second_order_apart: *fixed
    dag_all_ops_apart: *fixed
    controllers_apart: *adapting
    flip_apart: *adapting
    metadapt_apart: *adapting
    s_metadapt: &whole {<<: *adapting, alpha: controllers, flip: true, finetune: true}
    metadapt_transferred: *whole
    set_controllers: *adapting
    controllers_shuffled: &shuffled {episodes: 400, val_episodes: 40}
    controllers_shuffled_apart: *shuffled
    relation_net: {episodes: 600}
    fomaml: {episodes: 300}

also_score:
  imbalance: 2
  methods: [
    prototypes, simpleshot, matching, logistic, ridge, svm, finetune,
    soft_kmeans, bd_cspn, laplacian_shot, tim, alpha_tim, pt_map, transductive_finetune,
    best, best_transductive,
  ]

# The catalogue's heads take the ResNet-12. Each other network is a Conv-4 of 32 filters, and
# trains for a minute or a few.
protonet:
  {filters: 32, lr: 0.002, steps: 1000, validate_every: 1000, episode: {way: 5, shot: 5, queries: 5}}
feat:
  {filters: 32, lr: 0.002, steps: 1000, validate_every: 1000, episode: {way: 5, shot: 5, queries: 5}}
anil:
  {filters: 32, lr: 0.002, steps: 1000, validate_every: 1000, episode: {way: 5, shot: 5, queries: 5},
   episodes_per_step: 1}
relation_net:
  {filters: 32, lr: 0.002, steps: 700, validate_every: 700, episode: {way: 5, shot: 5, queries: 5},
   validation_episodes: 100}
fomaml:
  {filters: 32, lr: 0.002, steps: 600, validate_every: 600, episode: {way: 5, shot: 5, queries: 5},
   validation_episodes: 20, episodes_per_step: 1, inner_steps: 2, test_steps: 4}
baseline_plus: {filters: 32, steps: 2000, validate_every: 1000, lr: 0.004, batch_size: 64}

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

best:
  fc100: &readout
    members: [turned, upright]
    turns: {turned: [0, 1, 2]}
    views: [whole, zoomed]
    patterns: 3
    middle: {weight: 0.41, focus: 1.29, blur: 2.13, whitening: 0.45}
    last: {weight: 1.0, focus: 3.09, blur: 2.09, whitening: 0.34}
    ridge: 2.0
  cifar_fs: *readout

best_single:
  fc100:
    steps: 600
    validate_every: 200
    keep: last
    lr: 0.01
    adam_lr: 0.004
    augment: {crop_padding: 1, jitter: 0.0, flip: true}

best_transductive: {head: soft_kmeans, steps: 3, scale: 8.0}
best_variants:
  best_trainval: {datasets: [fc100], train_on: [train, val]}

bsmall:
  methods: [maml, bsmall]
  datasets: [cifar_fs, mini_imagenet_84]
  sinusoid_seeds: [0, 1, 2, 3, 4]
  networks: [ring]
  settings:  # One model each, as its changes to `classification`, which is the paper's recipe.
    cifar_fs:
      - {way: 5, shot: 1, <<: &three {seeds: [0, 1, 2], own_stage: true}}
      - way: 5
        shot: 5
        <<:
          - *three
          - &one_step
            {tasks_per_step: 1, queries: 10, inner_steps: 1, inner_lr: 0.1, test_steps: 1,
             init: zero_head, schedule: cosine}
      - {way: 2, shot: 1, <<: *three}
      - {way: 2, shot: 5, <<: [*three, *one_step], steps: 18000, validate_every: 3000,
         tasks_per_step: 2, schedule: constant}
    mini_imagenet_84:
      - way: 5
        shot: 1
        <<: &large
          {<<: *one_step, seeds: [0], own_stage: true, steps: 15000, validate_every: 3000,
           inner_lr: 0.01}
        tasks_per_step: 2
        queries: 5
        test_steps: 3
      - {way: 5, shot: 5, <<: *large}
  classification:
    steps: 60000
    validate_every: 5000
    keep: last
    validation_tasks: 400
    tasks_per_step: 2
    lr: 0.001
    schedule: constant
    inner_steps: 5
    inner_lr: 0.01
    test_steps: 10
    first_order: false
    compiled: true
    width: 32
    init: kaiming
    queries: 15
  dropout:
    maml: null
    bsmall: {kl_weight: 0.00001, kl_ramp: stairs, log_sigma: -8.0, log_sigma_lr: 0.001}
  tune:
    sinusoid:
      maml:
        {trials: 3, startup_trials: 3, steps: 60000, validate_every: 60000, reuse: true,
         space: {lr: {low: 0.0005, high: 0.002, log: true}}}
      bsmall:
        {trials: 3, startup_trials: 3, steps: 60000, validate_every: 60000, reuse: true,
         space: {dropout.kl_weight: {low: 0.000001, high: 0.0001, log: true}}}
  sinusoid:
    training:
      steps: 60000
      validate_every: 10000
      keep: last
      validation_tasks: 500
      lr: 0.001
      schedule: constant
      tasks_per_step: 25
      inner_steps: 1
      inner_lr: 0.01
      test_steps: 10
      compiled: true
      width: 40
      shot: 10
      queries: 10
    dropout: {kl_weight: 0.00001, kl_ramp: stairs, log_sigma: -8.0, log_sigma_lr: 0.001}
  graphs:
    ring: [[0, 1], [1, 2], [2, 3], [3, 0]]
  sensors:
    schemes: [centre, complete, neighbours]
    training:
      {steps: 2000, validate_every: 200, tasks_per_step: 6, keep: best, compiled: false,
       lr: 0.015, schedule: cosine}
    dropout: {kl_weight: 0.0001, kl_ramp: 0.15, log_sigma: -6.0, log_sigma_lr: 0.05}
    prune_every: 100
  evaluate:
    images: {queries: 15, test_episodes: 600, val_episodes: 200, seed: 0}
    sinusoid: {shots: [5, 10, 20], points: 600, test_tasks: 600, val_tasks: 200, seed: 0}

bsmall_variants:  # 5 ways and 1 shot once more, since the paper's recipe leaves MAML weak there.
  maml_one_step: &again
    {method: maml, datasets: [cifar_fs], seeds: [0, 1, 2],
     changes: {<<: *one_step, tasks_per_step: 2, test_steps: 3}}
  bsmall_one_step: {<<: *again, method: bsmall}

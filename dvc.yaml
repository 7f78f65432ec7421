# Written by `shotlab stages`, which shotlab's docs/pipeline.md describes. Run it again after you
# take a section out of params.yaml. Stages that you add are kept, and edits to these are not.
# Matrix axes: p is the profile, d the data set, s the training seed, and m the method.
# `vars` has the sections that params.yaml may leave out.

vars:
  - own_data: {}
    positive_controls: {}
    best: {}
    best_members: {}
    best_single: {}
    best_trainval: {}
    best_fresh: {}
    plugins: {backbones: {}, heads: {}, controllers: {}, methods: {}}
    bsmall_variants: {}
stages:
  check_params:
    matrix: {p: ['${profile}']}
    cmd: python src/shotlab/launch.py stages/check_params.py
    deps:
      - stages/check_params.py
      - stages/download.py
      - stages/evaluate.py
      - stages/import_images.py
      - stages/plugin_code.py
      - stages/train.py
      - stages/tune.py
      - src/shotlab/__init__.py
      - src/shotlab/classifier/__init__.py
      - src/shotlab/classifier/adapted.py
      - src/shotlab/classifier/csv_output.py
      - src/shotlab/classifier/estimator.py
      - src/shotlab/classifier/exports
      - src/shotlab/classifier/fitting
      - src/shotlab/classifier/layered
      - src/shotlab/classifier/linear
      - src/shotlab/classifier/models
      - src/shotlab/classifier/network.py
      - src/shotlab/classifier/predictions.py
      - src/shotlab/classifier/report
      - src/shotlab/classifier/roster.py
      - src/shotlab/classifier/training.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/datasets
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads
      - src/shotlab/inputs
      - src/shotlab/launch.py
      - src/shotlab/markup.py
      - src/shotlab/methods
      - src/shotlab/models
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/config
      - src/shotlab/pipeline/graph
      - src/shotlab/pipeline/own_data
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/pipeline/tuning
      - src/shotlab/plugins
      - src/shotlab/report/__init__.py
      - src/shotlab/report/bsmall
      - src/shotlab/report/claim.py
      - src/shotlab/report/claims.md.jinja
      - src/shotlab/report/leaderboard.md.jinja
      - src/shotlab/report/macros.md.jinja
      - src/shotlab/report/metadapt
      - src/shotlab/report/own.md.jinja
      - src/shotlab/report/page.md.jinja
      - src/shotlab/report/paper.md.jinja
      - src/shotlab/report/results.py
      - src/shotlab/report/statistics.py
      - src/shotlab/report/table.py
      - src/shotlab/report/verdict.py
      - src/shotlab/training
    params:
      - params.yaml:
    outs:
      - artifacts/${item.p}/checked.txt
      - artifacts/${item.p}/watched: {persist: true}
      - results/${item.p}/plan.json: {cache: false}

  import_images:
    foreach: ${own_data}
    do:
      cmd: python src/shotlab/launch.py stages/import_images.py ${key} --step core.step:ImportImages
      deps:
        - stages/import_images.py
        - src/shotlab/__init__.py
        - src/shotlab/classifier/__init__.py
        - src/shotlab/classifier/adapted.py
        - src/shotlab/classifier/csv_output.py
        - src/shotlab/classifier/estimator.py
        - src/shotlab/classifier/exports
        - src/shotlab/classifier/fitting
        - src/shotlab/classifier/layered
        - src/shotlab/classifier/linear
        - src/shotlab/classifier/models
        - src/shotlab/classifier/network.py
        - src/shotlab/classifier/predictions.py
        - src/shotlab/classifier/report
        - src/shotlab/classifier/roster.py
        - src/shotlab/classifier/training.py
        - src/shotlab/core
        - src/shotlab/data
        - src/shotlab/datasets/__init__.py
        - src/shotlab/datasets/folders.py
        - src/shotlab/datasets/splits.json
        - src/shotlab/errors.py
        - src/shotlab/evaluation
        - src/shotlab/heads/__init__.py
        - src/shotlab/heads/active_set.py
        - src/shotlab/heads/catalogue/__init__.py
        - src/shotlab/heads/catalogue/common/__init__.py
        - src/shotlab/heads/catalogue/common/base.py
        - src/shotlab/heads/catalogue/common/geometry.py
        - src/shotlab/heads/catalogue/ridge.py
        - src/shotlab/heads/head.py
        - src/shotlab/heads/interior_point.py
        - src/shotlab/heads/kernel_mix.py
        - src/shotlab/heads/prototypes.py
        - src/shotlab/heads/shapes.py
        - src/shotlab/heads/svm.py
        - src/shotlab/inputs
        - src/shotlab/launch.py
        - src/shotlab/markup.py
        - src/shotlab/methods/__init__.py
        - src/shotlab/methods/baselines
        - src/shotlab/methods/best/__init__.py
        - src/shotlab/methods/best/member/__init__.py
        - src/shotlab/methods/best/member/backbone.py
        - src/shotlab/methods/best/member/compiled
        - src/shotlab/methods/best/member/network.py
        - src/shotlab/methods/best/member/params.py
        - src/shotlab/methods/best/network.py
        - src/shotlab/methods/best/params.py
        - src/shotlab/methods/best/readout.py
        - src/shotlab/methods/best/resemblance.py
        - src/shotlab/methods/best/views.py
        - src/shotlab/methods/bsmall/__init__.py
        - src/shotlab/methods/bsmall/core/__init__.py
        - src/shotlab/methods/bsmall/core/compiled
        - src/shotlab/methods/bsmall/core/maml.py
        - src/shotlab/methods/bsmall/core/networks.py
        - src/shotlab/methods/bsmall/core/params.py
        - src/shotlab/methods/bsmall/core/pruning.py
        - src/shotlab/methods/bsmall/core/sparse.py
        - src/shotlab/methods/bsmall/core/stacked.py
        - src/shotlab/methods/bsmall/core/task_norm.py
        - src/shotlab/methods/bsmall/core/variational.py
        - src/shotlab/methods/bsmall/learners.py
        - src/shotlab/methods/catalogue/__init__.py
        - src/shotlab/methods/catalogue/network.py
        - src/shotlab/methods/metadapt/__init__.py
        - src/shotlab/methods/metadapt/block
        - src/shotlab/methods/metadapt/controllers/__init__.py
        - src/shotlab/methods/metadapt/controllers/modules.py
        - src/shotlab/methods/metadapt/controllers/params.py
        - src/shotlab/methods/metadapt/learners
        - src/shotlab/methods/metadapt/search/__init__.py
        - src/shotlab/methods/metadapt/search/network.py
        - src/shotlab/methods/metadapt/search/params.py
        - src/shotlab/methods/plugins/__init__.py
        - src/shotlab/methods/plugins/building.py
        - src/shotlab/methods/plugins/controllers.py
        - src/shotlab/methods/plugins/networks.py
        - src/shotlab/methods/plugins/params.py
        - src/shotlab/methods/stored.py
        - src/shotlab/models/__init__.py
        - src/shotlab/models/conv4.py
        - src/shotlab/models/dropblock.py
        - src/shotlab/models/layers.py
        - src/shotlab/models/native
        - src/shotlab/models/network.py
        - src/shotlab/models/params.py
        - src/shotlab/models/pretrained
        - src/shotlab/models/resnet12.py
        - src/shotlab/pipeline/__init__.py
        - src/shotlab/pipeline/own_data
        - src/shotlab/pipeline/run/__init__.py
        - src/shotlab/pipeline/run/failures.py
        - src/shotlab/pipeline/run/processes.py
        - src/shotlab/pipeline/run/skipping.py
        - src/shotlab/pipeline/run/start.py
        - src/shotlab/pipeline/tracking
        - src/shotlab/training
        - artifacts/${profile}/checked.txt
        - artifacts/${profile}/watched/import_images-${key}.txt
        - ${item.images}
      params: ['own_data.${key}', 'data.${key}.size']
      outs:
        - imported/${profile}-${key}

  download:
    matrix: {p: ['${profile}'], d: '${datasets}'}
    cmd: python src/shotlab/launch.py stages/download.py ${item.d} --step core.step:Download
    deps:
      - stages/download.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/datasets
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/launch.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training/__init__.py
      - src/shotlab/training/device.py
      - src/shotlab/training/params.py
      - src/shotlab/training/seeding.py
      - src/shotlab/training/team.py
      - imported
      - artifacts/${item.p}/checked.txt
    params: ['data.${item.d}.size']
    outs:
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - results/${item.p}/${item.d}/download.json: {cache: false}

  pretrain:
    matrix: {p: ['${profile}'], d: '${datasets}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.baselines.pretrain:Pretrain
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/watched/pretrain-${item.d}.txt
    params: [hardware, validation, pretrain, 'data.${item.d}']
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/pretrain.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/curves.csv: {x: step, y: val_accuracy}

  tune:
    matrix: {p: ['${profile}'], d: '${datasets}'}
    cmd: python src/shotlab/launch.py stages/tune.py ${item.d} --step methods.metadapt.search.recipe:Search
    deps:
      - stages/tune.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/pipeline/tuning
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
    params: [hardware, validation, search, features, tune]
    outs:
      - artifacts/${item.p}/${item.d}/tune/winner.json
      - results/${item.p}/${item.d}/tune.json: {cache: false}

  search:
    matrix: {p: ['${profile}'], d: '${datasets}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.metadapt.search.recipe:Search
    deps: &search_deps
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/tune/winner.json
    params: [hardware, validation, search, features]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/search.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/curves.csv: {x: step, y: val_accuracy}

  tune_controllers:
    matrix: {p: ['${profile}'], d: '${datasets}'}
    cmd: python src/shotlab/launch.py stages/tune.py ${item.d} --step methods.metadapt.controllers.recipe:Controllers
    deps:
      - stages/tune.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/pipeline/tuning
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/search/model.safetensors
    params: [hardware, validation, controllers, features, tune_controllers]
    outs:
      - artifacts/${item.p}/${item.d}/tune_controllers/winner.json
      - results/${item.p}/${item.d}/tune_controllers.json: {cache: false}

  controllers:
    matrix: {p: ['${profile}'], d: '${datasets}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.metadapt.controllers.recipe:Controllers
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/model.safetensors
      - artifacts/${item.p}/${item.d}/tune_controllers/winner.json
    params: [hardware, validation, controllers, features]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/controllers/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/controllers.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/controllers/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/controllers/curves.csv: {x: step, y: val_accuracy}

  ablate:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${methods.ablate}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.metadapt.search.recipe:Ablation
    deps: *search_deps
    params: [hardware, validation, search, features, 'ablate.${item.m}']
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/curves.csv: {x: step, y: val_accuracy}

  ablate_search:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${methods.ablate_with_controllers}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.metadapt.search.recipe:ControlledAblation
    deps: *search_deps
    params: [hardware, validation, search, features, 'ablate.${item.m}']
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/curves.csv: {x: step, y: val_accuracy}

  ablate_controllers:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${methods.ablate_with_controllers}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.metadapt.controllers.recipe:AblationControllers
    deps: &ablate_controllers_deps
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - artifacts/${item.p}/${item.d}/tune_controllers/winner.json
    params: [hardware, validation, controllers, features]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/curves.csv: {x: step, y: val_accuracy}

  transfer:
    matrix: {p: ['${profile}'], d: '${transfer.datasets}', s: '${seeds}', m: [metadapt_transferred]}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.metadapt.search.recipe:Transfer
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${datasets[0]}/seed-${item.s}/search/model.safetensors
      - artifacts/${item.p}/${item.d}/tune/winner.json
    params: [hardware, validation, search, features, transfer.search]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/curves.csv: {x: step, y: val_accuracy}

  transfer_controllers:
    matrix: {p: ['${profile}'], d: '${transfer.datasets}', s: '${seeds}', m: [metadapt_transferred]}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.metadapt.controllers.recipe:TransferControllers
    deps: *ablate_controllers_deps
    params: [hardware, validation, controllers, features]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/curves.csv: {x: step, y: val_accuracy}

  evaluate:
    matrix: {p: ['${profile}'], d: '${datasets}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.metadapt.rows:Rows
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/learners
      - src/shotlab/methods/metadapt/rows.py
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}
    params: [hardware, evaluate, methods, datasets, transfer.datasets]
    outs:
      - results/${item.p}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/evaluate-${item.s}/metrics.json

  positive_control:
    matrix: {p: ['${profile}'], s: '${seeds}', m: '${positive_controls}'}
    cmd: python src/shotlab/launch.py stages/train.py --seed ${item.s} --name ${item.m} --step methods.metadapt.planted.recipe:PositiveControl
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/planted
      - src/shotlab/methods/metadapt/search
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/checked.txt
    params: [hardware, 'positive_controls.${item.m}']
    outs:
      - results/${item.p}/planted/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/planted/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/planted/seed-${item.s}/${item.m}/curves: {x: step, y: val_accuracy}

  best_member:
    matrix: {p: ['${profile}'], d: '${best}', s: '${seeds}', m: '${best_members}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.best.member.recipe:MemberRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
    params: [hardware, validation, 'best_members.${item.m}']
    outs:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}/model.safetensors
      - results/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}/curves.csv: {x: step, y: val_accuracy}

  best:
    matrix: {p: ['${profile}'], d: '${best}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.best.recipe:ReadoutRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members
    params: [hardware, validation, 'best.${item.d}']
    outs:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/model.safetensors
      - results/${item.p}/best/${item.d}/seed-${item.s}/readout.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/metrics.json
    plots:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/curves.csv: {x: step, y: val_accuracy}

  evaluate_best:
    matrix: {p: ['${profile}'], d: '${best}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.best.transductive:ScoringWithHead
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/transductive.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/best/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/best/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best/${item.d}/evaluate-${item.s}/metrics.json

  best_single:
    matrix: {p: ['${profile}'], d: '${best_single}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.best.single.recipe:SingleRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/single
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/model.safetensors
    params: [hardware, validation, 'best_single.${item.d}']
    outs:
      - artifacts/${item.p}/best_single/${item.d}/seed-${item.s}/student/model.safetensors
      - results/${item.p}/best_single/${item.d}/seed-${item.s}/student.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_single/${item.d}/seed-${item.s}/student/metrics.json
    plots:
      - artifacts/${item.p}/best_single/${item.d}/seed-${item.s}/student/curves.csv: {x: step, y: val_accuracy}

  evaluate_best_single:
    matrix: {p: ['${profile}'], d: '${best_single}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.best.single.recipe:SingleScoring
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/single
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - artifacts/${item.p}/best_single/${item.d}/seed-${item.s}/student/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/best_single/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/best_single/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_single/${item.d}/evaluate-${item.s}/metrics.json

  best_trainval_member:
    matrix: {p: ['${profile}'], d: '${best_trainval}', s: '${seeds}', m: '${best_members}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.best.trainval:TrainvalMember
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/trainval.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
    params: [hardware, validation, 'best_members.${item.m}']
    outs:
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/members/${item.m}/model.safetensors
      - results/${item.p}/best_trainval/${item.d}/seed-${item.s}/members/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/members/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/members/${item.m}/curves.csv: {x: step, y: val_accuracy}

  best_trainval:
    matrix: {p: ['${profile}'], d: '${best_trainval}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.best.trainval:TrainvalReadout
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/trainval.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/members
    params: [hardware, validation, 'best.${item.d}']
    outs:
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/readout/model.safetensors
      - results/${item.p}/best_trainval/${item.d}/seed-${item.s}/readout.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/readout/metrics.json
    plots:
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/readout/curves.csv: {x: step, y: val_accuracy}

  evaluate_best_trainval:
    matrix: {p: ['${profile}'], d: '${best_trainval}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.best.trainval:TrainvalScoring
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/trainval.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - artifacts/${item.p}/best_trainval/${item.d}/seed-${item.s}/readout/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/best_trainval/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/best_trainval/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_trainval/${item.d}/evaluate-${item.s}/metrics.json

  best_fresh_download:
    matrix: {p: ['${profile}'], d: '${best_fresh}'}
    cmd: python src/shotlab/launch.py stages/download.py ${item.d} --step methods.best.fresh:FreshDownload
    deps:
      - stages/download.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/datasets
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/fresh.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - imported
      - artifacts/${item.p}/checked.txt
    params: ['data.${item.d}.size']
    outs:
      - artifacts/${item.p}/best_fresh/${item.d}/data/train.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/data/test.safetensors
      - results/${item.p}/best_fresh/${item.d}/download.json: {cache: false}

  best_fresh_member:
    matrix: {p: ['${profile}'], d: '${best_fresh}', s: '${seeds}', m: '${best_members}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.best.fresh:FreshMember
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/fresh.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/best_fresh/${item.d}/data/train.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/data/val.safetensors
    params: [hardware, validation, 'best_members.${item.m}']
    outs:
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/members/${item.m}/model.safetensors
      - results/${item.p}/best_fresh/${item.d}/seed-${item.s}/members/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/members/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/members/${item.m}/curves.csv: {x: step, y: val_accuracy}

  best_fresh:
    matrix: {p: ['${profile}'], d: '${best_fresh}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --step methods.best.fresh:FreshReadout
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/fresh.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/best_fresh/${item.d}/data/train.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/members
    params: [hardware, validation, 'best.${datasets[0]}']
    outs:
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/readout/model.safetensors
      - results/${item.p}/best_fresh/${item.d}/seed-${item.s}/readout.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/readout/metrics.json
    plots:
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/readout/curves.csv: {x: step, y: val_accuracy}

  evaluate_best_fresh:
    matrix: {p: ['${profile}'], d: '${best_fresh}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.best.fresh:FreshScoring
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common/__init__.py
      - src/shotlab/heads/catalogue/common/base.py
      - src/shotlab/heads/catalogue/common/geometry.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/best/__init__.py
      - src/shotlab/methods/best/fresh.py
      - src/shotlab/methods/best/member
      - src/shotlab/methods/best/network.py
      - src/shotlab/methods/best/params.py
      - src/shotlab/methods/best/readout.py
      - src/shotlab/methods/best/recipe.py
      - src/shotlab/methods/best/resemblance.py
      - src/shotlab/methods/best/views.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/native
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/best_fresh/${item.d}/data/train.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/data/test.safetensors
      - artifacts/${item.p}/best_fresh/${item.d}/seed-${item.s}/readout/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/best_fresh/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/best_fresh/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best_fresh/${item.d}/evaluate-${item.s}/metrics.json

  backbone_code:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.backbones}'}
    cmd: python src/shotlab/launch.py stages/plugin_code.py ${item.d} --name ${item.m} --step methods.plugins.steps:PluginCode
    deps: &backbone_code_deps
      - stages/plugin_code.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines/__init__.py
      - src/shotlab/methods/baselines/network.py
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers/__init__.py
      - src/shotlab/methods/metadapt/controllers/params.py
      - src/shotlab/methods/plugins/__init__.py
      - src/shotlab/methods/plugins/building.py
      - src/shotlab/methods/plugins/entries.py
      - src/shotlab/methods/plugins/params.py
      - src/shotlab/methods/plugins/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run/__init__.py
      - src/shotlab/pipeline/run/failures.py
      - src/shotlab/pipeline/run/processes.py
      - src/shotlab/pipeline/run/skipping.py
      - src/shotlab/pipeline/run/start.py
      - src/shotlab/pipeline/tracking
      - src/shotlab/plugins
      - src/shotlab/training
      - plugins
      - artifacts/${item.p}/checked.txt
    params: ['plugins.backbones.${item.m}.use']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt

  backbone_train:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.backbones}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.network_recipe:BackboneRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block/__init__.py
      - src/shotlab/methods/metadapt/block/params.py
      - src/shotlab/methods/metadapt/controllers/__init__.py
      - src/shotlab/methods/metadapt/controllers/params.py
      - src/shotlab/methods/metadapt/search/__init__.py
      - src/shotlab/methods/metadapt/search/params.py
      - src/shotlab/methods/plugins
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
    params: [hardware, validation, pretrain, 'plugins.backbones.${item.m}', 'data.${item.d}']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/metrics.json
    plots:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/curves.csv: {x: step, y: val_accuracy}

  backbone_evaluate:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.backbones}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.scoring:PluginScoring
    deps: &backbone_evaluate_deps
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/learners
      - src/shotlab/methods/metadapt/rows.py
      - src/shotlab/methods/metadapt/search
      - src/shotlab/methods/plugins
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/evaluate-${item.s}/metrics.json

  head_code:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.heads}'}
    cmd: python src/shotlab/launch.py stages/plugin_code.py ${item.d} --name ${item.m} --step methods.plugins.steps:PluginCode
    deps: *backbone_code_deps
    params: ['plugins.heads.${item.m}.use']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt

  head_tune:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.heads}'}
    cmd: python src/shotlab/launch.py stages/tune.py ${item.d} --name ${item.m} --step methods.plugins.network_recipe:EpisodicRecipe
    deps: &head_tune_deps
      - stages/tune.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block/__init__.py
      - src/shotlab/methods/metadapt/block/params.py
      - src/shotlab/methods/metadapt/controllers/__init__.py
      - src/shotlab/methods/metadapt/controllers/params.py
      - src/shotlab/methods/metadapt/search/__init__.py
      - src/shotlab/methods/metadapt/search/params.py
      - src/shotlab/methods/plugins
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/pipeline/tuning
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
    params: [hardware, validation, search, 'plugins.heads.${item.m}', 'data.${item.d}', tune]
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
      - results/${item.p}/plugins/${item.m}/${item.d}/tune.json: {cache: false}

  head_train:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.heads}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.network_recipe:EpisodicRecipe
    deps: &head_train_deps
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block/__init__.py
      - src/shotlab/methods/metadapt/block/params.py
      - src/shotlab/methods/metadapt/controllers/__init__.py
      - src/shotlab/methods/metadapt/controllers/params.py
      - src/shotlab/methods/metadapt/search/__init__.py
      - src/shotlab/methods/metadapt/search/params.py
      - src/shotlab/methods/plugins
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
    params: [hardware, validation, search, 'plugins.heads.${item.m}', 'data.${item.d}']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/metrics.json
    plots:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/curves.csv: {x: step, y: val_accuracy}

  head_evaluate:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.heads}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.scoring:PluginScoring
    deps: *backbone_evaluate_deps
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/evaluate-${item.s}/metrics.json

  controller_code:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.controllers}'}
    cmd: python src/shotlab/launch.py stages/plugin_code.py ${item.d} --name ${item.m} --step methods.plugins.steps:PluginCode
    deps: *backbone_code_deps
    params: ['plugins.controllers.${item.m}.use']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt

  controller_tune:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.controllers}'}
    cmd: python src/shotlab/launch.py stages/tune.py ${item.d} --name ${item.m} --step methods.plugins.controller_recipe:ControllerRecipe
    deps:
      - stages/tune.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/search
      - src/shotlab/methods/plugins
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/pipeline/tuning
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/search/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
    params: [hardware, validation, controllers, features, 'plugins.controllers.${item.m}', tune_controllers]
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
      - results/${item.p}/plugins/${item.m}/${item.d}/tune.json: {cache: false}

  controller_train:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.controllers}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.controller_recipe:ControllerRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/baselines
      - src/shotlab/methods/metadapt/__init__.py
      - src/shotlab/methods/metadapt/block
      - src/shotlab/methods/metadapt/controllers
      - src/shotlab/methods/metadapt/search
      - src/shotlab/methods/plugins
      - src/shotlab/models/__init__.py
      - src/shotlab/models/dropblock.py
      - src/shotlab/models/given.py
      - src/shotlab/models/network.py
      - src/shotlab/models/params.py
      - src/shotlab/models/pretrained
      - src/shotlab/models/resnet12.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
    params: [hardware, validation, controllers, features, 'plugins.controllers.${item.m}']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/metrics.json
    plots:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/curves.csv: {x: step, y: val_accuracy}

  controller_evaluate:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.controllers}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.scoring:PluginScoring
    deps: *backbone_evaluate_deps
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/evaluate-${item.s}/metrics.json

  method_code:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.methods}'}
    cmd: python src/shotlab/launch.py stages/plugin_code.py ${item.d} --name ${item.m} --step methods.plugins.steps:PluginCode
    deps: *backbone_code_deps
    params: ['plugins.methods.${item.m}.use']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt

  method_tune:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], m: '${plugins.methods}'}
    cmd: python src/shotlab/launch.py stages/tune.py ${item.d} --name ${item.m} --step methods.plugins.network_recipe:EpisodicRecipe
    deps: *head_tune_deps
    params: [hardware, validation, search, 'plugins.methods.${item.m}', 'data.${item.d}', tune]
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
      - results/${item.p}/plugins/${item.m}/${item.d}/tune.json: {cache: false}

  method_train:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.methods}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.network_recipe:EpisodicRecipe
    deps: *head_train_deps
    params: [hardware, validation, search, 'plugins.methods.${item.m}', 'data.${item.d}']
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/metrics.json
    plots:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/curves.csv: {x: step, y: val_accuracy}

  method_evaluate:
    matrix: {p: ['${profile}'], d: ['${datasets[0]}'], s: '${seeds}', m: '${plugins.methods}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.plugins.scoring:PluginScoring
    deps: *backbone_evaluate_deps
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/evaluate-${item.s}/metrics.json

  bsmall_download:
    matrix: {p: ['${profile}'], d: '${bsmall.datasets}'}
    cmd: python src/shotlab/launch.py stages/download.py ${item.d} --step methods.bsmall.data:BsmallDownload
    deps:
      - stages/download.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/datasets
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training/__init__.py
      - src/shotlab/training/device.py
      - src/shotlab/training/params.py
      - src/shotlab/training/seeding.py
      - src/shotlab/training/team.py
      - imported
      - artifacts/${item.p}/checked.txt
    params: ['data.${item.d}.size']
    outs:
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/test.safetensors
      - results/${item.p}/bsmall/${item.d}/download.json: {cache: false}

  bsmall:
    matrix: {p: ['${profile}'], d: '${bsmall.datasets}', s: '${seeds}', m: '${bsmall.methods}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.bsmall.image_recipes:ImageRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/classification.py
      - src/shotlab/methods/bsmall/core
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/image_recipes.py
      - src/shotlab/methods/bsmall/learners.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/sensors/__init__.py
      - src/shotlab/methods/bsmall/sensors/params.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
    params: [hardware.device, bsmall.classification, 'bsmall.settings.${item.d}', 'bsmall.dropout.${item.m}']
    outs:
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}/models
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}/curves: {x: step, y: val_accuracy}

  evaluate_bsmall:
    matrix: {p: ['${profile}'], d: '${bsmall.datasets}', s: '${seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.bsmall.image_scoring:ImageScoring
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/classification.py
      - src/shotlab/methods/bsmall/core
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/image_recipes.py
      - src/shotlab/methods/bsmall/image_scoring.py
      - src/shotlab/methods/bsmall/learners.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/scoring.py
      - src/shotlab/methods/bsmall/sensors/__init__.py
      - src/shotlab/methods/bsmall/sensors/params.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/test.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}
    params: [hardware.device, bsmall.methods, bsmall.evaluate.images]
    outs:
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/${item.d}/evaluate-${item.s}/metrics.json

  tune_variant:
    matrix: {p: ['${profile}'], d: '${bsmall.datasets}', m: '${bsmall_variants}'}
    cmd: python src/shotlab/launch.py stages/tune.py ${item.d} --name ${item.m} --step methods.bsmall.image_recipes:VariantRecipe
    deps:
      - stages/tune.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/classification.py
      - src/shotlab/methods/bsmall/core
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/image_recipes.py
      - src/shotlab/methods/bsmall/learners.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/sensors/__init__.py
      - src/shotlab/methods/bsmall/sensors/params.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/pipeline/tuning
      - src/shotlab/training
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
    params: [hardware.device, bsmall.classification, bsmall.dropout, 'bsmall_variants.${item.m}', 'bsmall_variants.${item.m}.tune']
    outs:
      - artifacts/${item.p}/bsmall_variants/${item.d}/tune/${item.m}/winner.json
      - results/${item.p}/bsmall_variants/${item.d}/tune/${item.m}.json: {cache: false}

  bsmall_variant:
    matrix: {p: ['${profile}'], d: '${bsmall.datasets}', s: '${seeds}', m: '${bsmall_variants}'}
    cmd: python src/shotlab/launch.py stages/train.py ${item.d} --seed ${item.s} --name ${item.m} --step methods.bsmall.image_recipes:VariantRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/classification.py
      - src/shotlab/methods/bsmall/core
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/image_recipes.py
      - src/shotlab/methods/bsmall/learners.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/sensors/__init__.py
      - src/shotlab/methods/bsmall/sensors/params.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
      - artifacts/${item.p}/bsmall_variants/${item.d}/tune
    params: [hardware.device, bsmall.classification, bsmall.dropout, 'bsmall_variants.${item.m}']
    outs:
      - artifacts/${item.p}/bsmall_variants/${item.d}/seed-${item.s}/${item.m}/models
      - results/${item.p}/bsmall_variants/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall_variants/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/bsmall_variants/${item.d}/seed-${item.s}/${item.m}/curves: {x: step, y: val_accuracy}

  bsmall_sinusoid:
    matrix: {p: ['${profile}'], s: '${bsmall.sinusoid_seeds}'}
    cmd: python src/shotlab/launch.py stages/train.py --seed ${item.s} --step methods.bsmall.sinusoid_recipes:SinusoidRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/core/__init__.py
      - src/shotlab/methods/bsmall/core/compiled
      - src/shotlab/methods/bsmall/core/job.py
      - src/shotlab/methods/bsmall/core/maml.py
      - src/shotlab/methods/bsmall/core/networks.py
      - src/shotlab/methods/bsmall/core/params.py
      - src/shotlab/methods/bsmall/core/pruning.py
      - src/shotlab/methods/bsmall/core/sparse.py
      - src/shotlab/methods/bsmall/core/stacked.py
      - src/shotlab/methods/bsmall/core/task_norm.py
      - src/shotlab/methods/bsmall/core/variational.py
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/sensors/__init__.py
      - src/shotlab/methods/bsmall/sensors/params.py
      - src/shotlab/methods/bsmall/sinusoid_recipes.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/checked.txt
    params: [hardware.device, bsmall.methods, bsmall.sinusoid]
    outs:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/models
      - results/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/metrics.json
    plots:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/curves: {x: step, y: val_mse}

  evaluate_sinusoid:
    matrix: {p: ['${profile}'], d: [sinusoid], s: '${bsmall.sinusoid_seeds}'}
    cmd: python src/shotlab/launch.py stages/evaluate.py ${item.d} --seed ${item.s} --step methods.bsmall.sinusoid_scoring:SinusoidScoring
    deps:
      - stages/evaluate.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/core/__init__.py
      - src/shotlab/methods/bsmall/core/compiled
      - src/shotlab/methods/bsmall/core/job.py
      - src/shotlab/methods/bsmall/core/maml.py
      - src/shotlab/methods/bsmall/core/networks.py
      - src/shotlab/methods/bsmall/core/params.py
      - src/shotlab/methods/bsmall/core/pruning.py
      - src/shotlab/methods/bsmall/core/sparse.py
      - src/shotlab/methods/bsmall/core/stacked.py
      - src/shotlab/methods/bsmall/core/task_norm.py
      - src/shotlab/methods/bsmall/core/variational.py
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/scoring.py
      - src/shotlab/methods/bsmall/sensors/__init__.py
      - src/shotlab/methods/bsmall/sensors/params.py
      - src/shotlab/methods/bsmall/sinusoid_recipes.py
      - src/shotlab/methods/bsmall/sinusoid_scoring.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/models
    params: [hardware.device, bsmall.methods, bsmall.sinusoid, bsmall.evaluate.sinusoid]
    outs:
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/${item.d}/evaluate-${item.s}/metrics.json

  bsmall_sensors:
    matrix: {p: ['${profile}'], s: ['${seeds[0]}'], m: '${bsmall.networks}'}
    cmd: python src/shotlab/launch.py stages/train.py --seed ${item.s} --name ${item.m} --step methods.bsmall.sensors.recipe:SensorRecipe
    deps:
      - stages/train.py
      - src/shotlab/__init__.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/errors.py
      - src/shotlab/evaluation/__init__.py
      - src/shotlab/evaluation/params.py
      - src/shotlab/launch.py
      - src/shotlab/methods/__init__.py
      - src/shotlab/methods/bsmall/__init__.py
      - src/shotlab/methods/bsmall/core/__init__.py
      - src/shotlab/methods/bsmall/core/compiled
      - src/shotlab/methods/bsmall/core/job.py
      - src/shotlab/methods/bsmall/core/maml.py
      - src/shotlab/methods/bsmall/core/networks.py
      - src/shotlab/methods/bsmall/core/params.py
      - src/shotlab/methods/bsmall/core/pruning.py
      - src/shotlab/methods/bsmall/core/sparse.py
      - src/shotlab/methods/bsmall/core/stacked.py
      - src/shotlab/methods/bsmall/core/task_norm.py
      - src/shotlab/methods/bsmall/core/variational.py
      - src/shotlab/methods/bsmall/data.py
      - src/shotlab/methods/bsmall/params.py
      - src/shotlab/methods/bsmall/recipes.py
      - src/shotlab/methods/bsmall/sensors
      - src/shotlab/methods/bsmall/sinusoid_recipes.py
      - src/shotlab/methods/bsmall/sinusoids.py
      - src/shotlab/methods/bsmall/steps.py
      - src/shotlab/models/__init__.py
      - src/shotlab/models/conv4.py
      - src/shotlab/models/native
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/training
      - artifacts/${item.p}/checked.txt
    params: [bsmall.methods, bsmall.sinusoid.training, bsmall.sinusoid.dropout, bsmall.sensors, 'bsmall.graphs.${item.m}']
    outs:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.m}/models
      - results/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.m}/curves: {x: step, y: val_mse}

  report:
    matrix: {p: ['${profile}']}
    cmd: python src/shotlab/launch.py stages/report.py
    deps:
      - stages/report.py
      - src/shotlab/__init__.py
      - src/shotlab/classifier/__init__.py
      - src/shotlab/classifier/adapted.py
      - src/shotlab/classifier/csv_output.py
      - src/shotlab/classifier/estimator.py
      - src/shotlab/classifier/exports
      - src/shotlab/classifier/fitting
      - src/shotlab/classifier/layered
      - src/shotlab/classifier/linear
      - src/shotlab/classifier/models
      - src/shotlab/classifier/network.py
      - src/shotlab/classifier/predictions.py
      - src/shotlab/classifier/report
      - src/shotlab/classifier/roster.py
      - src/shotlab/classifier/training.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/datasets
      - src/shotlab/errors.py
      - src/shotlab/evaluation
      - src/shotlab/heads/__init__.py
      - src/shotlab/heads/active_set.py
      - src/shotlab/heads/catalogue/__init__.py
      - src/shotlab/heads/catalogue/common
      - src/shotlab/heads/catalogue/finetune.py
      - src/shotlab/heads/catalogue/ridge.py
      - src/shotlab/heads/head.py
      - src/shotlab/heads/interior_point.py
      - src/shotlab/heads/kernel_mix.py
      - src/shotlab/heads/prototypes.py
      - src/shotlab/heads/shapes.py
      - src/shotlab/heads/svm.py
      - src/shotlab/inputs
      - src/shotlab/launch.py
      - src/shotlab/markup.py
      - src/shotlab/methods
      - src/shotlab/models
      - src/shotlab/pipeline/__init__.py
      - src/shotlab/pipeline/config
      - src/shotlab/pipeline/own_data
      - src/shotlab/pipeline/run
      - src/shotlab/pipeline/tracking
      - src/shotlab/report
      - src/shotlab/training
      - results/${item.p}
    params:
      - params.yaml:
    outs:
      - reports/${item.p}: {cache: false}

# The pipeline. shotlab's docs/pipeline.md describes each stage.
# Matrix axes: p is the profile, d the data set, s the training seed, m the method or
# plug-in, and n the sensor network.
# A stage lists the code that decides its result, and leaves out what only logs or stores it.

# Sections that params.yaml may leave out.
vars:
  - own_data: {}
    best: {}
    best_members: {}
    plugins: {backbones: {}, heads: {}, controllers: {}, methods: {}}

stages:
  import_images:
    foreach: ${own_data}
    do:
      cmd: PYTHONPATH=src python -m shotlab.launch stages/import_images.py ${key}
      deps:
        - stages/import_images.py
        - src/shotlab/data/arrays.py
        - src/shotlab/data/imageset.py
        - src/shotlab/sources/folders.py
        - src/shotlab/classifier/inputs
        - src/shotlab/classifier/fitting/duplicates.py
        - src/shotlab/pipeline/own_data/images.py
        - ${item.images}
      params: ["own_data.${key}", "data.${key}.size"]
      outs:
        - imported/${profile}-${key}

  download:
    matrix: {p: ["${profile}"], d: "${datasets}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/download.py ${item.d}
    deps:
      - stages/download.py
      - src/shotlab/hashing.py
      - src/shotlab/sources
      - src/shotlab/data/arrays.py
      - src/shotlab/data/imageset.py
      - imported
    params:
      - data.${item.d}.size
    outs:
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/data/test.safetensors
      - results/${item.p}/${item.d}/download.json: {cache: false}

  pretrain:
    matrix: {p: ["${profile}"], d: "${datasets}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/pretrain.py ${item.d} ${item.s}
    deps:
      - stages/pretrain.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
    params: [hardware, validation, pretrain, "data.${item.d}"]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/pretrain.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/curves.csv: &curve {x: step, y: val_accuracy}

  tune:
    matrix: {p: ["${profile}"], d: "${datasets}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/tune.py ${item.d}
    deps:
      - stages/tune.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/pipeline/on_stem.py
      - src/shotlab/pipeline/tuning
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
    params: [hardware, validation, features, search, tune]
    outs:
      - artifacts/${item.p}/${item.d}/tune/winner.json
      - results/${item.p}/${item.d}/tune.json: {cache: false}

  search:
    matrix: {p: ["${profile}"], d: "${datasets}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/search.py ${item.d} ${item.s}
    deps: &search_deps
      - stages/search.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/pipeline/on_stem.py
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/tune/winner.json
    params: [hardware, validation, features, search]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/search.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/curves.csv: *curve

  tune_controllers:
    matrix: {p: ["${profile}"], d: "${datasets}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/tune_controllers.py ${item.d}
    deps:
      - stages/tune_controllers.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/pipeline/on_stem.py
      - src/shotlab/metadapt/controllers
      - src/shotlab/pipeline/tuning
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/search/model.safetensors
    params: [hardware, validation, features, controllers, tune_controllers]
    outs:
      - artifacts/${item.p}/${item.d}/tune_controllers/winner.json
      - results/${item.p}/${item.d}/tune_controllers.json: {cache: false}

  controllers:
    matrix: {p: ["${profile}"], d: "${datasets}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/controllers.py ${item.d} ${item.s}
    deps:
      - stages/controllers.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/pipeline/on_stem.py
      - src/shotlab/metadapt/controllers
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/model.safetensors
      - artifacts/${item.p}/${item.d}/tune_controllers/winner.json
    params: [hardware, validation, features, controllers]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/controllers/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/controllers.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/controllers/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/controllers/curves.csv: *curve

  ablate: &ablate
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${methods.ablate}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/search.py ${item.d} ${item.s} ${item.m}
    deps: *search_deps
    params: [hardware, validation, features, search, "ablate.${item.m}"]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/curves.csv: *curve

  # Two stages, so that editing the controllers reruns no search.
  ablate_search:
    <<: *ablate
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${methods.ablate_with_controllers}"}

  ablate_controllers: &method_controllers
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${methods.ablate_with_controllers}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/controllers.py ${item.d} ${item.s} ${item.m}
    deps:
      - stages/controllers.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/pipeline/on_stem.py
      - src/shotlab/metadapt/controllers
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - artifacts/${item.p}/${item.d}/tune_controllers/winner.json
    params: [hardware, validation, features, controllers]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}-controllers/curves.csv: *curve

  transfer:
    matrix: {p: ["${profile}"], d: "${transfer.datasets}", s: "${seeds}", m: [metadapt_transferred]}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/transfer.py ${item.d} ${item.s} ${item.m}
    deps:
      - stages/transfer.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/pipeline/on_stem.py
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/tune/winner.json
      - artifacts/${item.p}/${datasets[0]}/seed-${item.s}/search/model.safetensors
    params: [hardware, validation, features, search, transfer.search]
    outs:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/model.safetensors
      - results/${item.p}/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/${item.d}/seed-${item.s}/${item.m}/curves.csv: *curve

  transfer_controllers:
    <<: *method_controllers
    matrix: {p: ["${profile}"], d: "${transfer.datasets}", s: "${seeds}", m: [metadapt_transferred]}

  evaluate:
    matrix: {p: ["${profile}"], d: "${datasets}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/evaluate.py ${item.d} ${item.s}
    deps:
      - stages/evaluate.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/metadapt
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/protocol.py
      - src/shotlab/plugins/building.py
      - src/shotlab/plugins/controllers.py
      - src/shotlab/plugins/loading.py
      - src/shotlab/plugins/networks.py
      - src/shotlab/pipeline/scoring.py
      - artifacts/${item.p}/${item.d}/data
      - artifacts/${item.p}/${item.d}/seed-${item.s}
    params: [hardware, evaluate, methods, datasets, transfer.datasets]
    outs:
      - results/${item.p}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/${item.d}/evaluate-${item.s}/metrics.json

  best_member:
    matrix: {p: ["${profile}"], d: "${best}", s: "${seeds}", m: "${best_members}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/best_member.py ${item.d} ${item.s} best --member ${item.m}
    deps:
      - stages/best_member.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/training
      - src/shotlab/pretraining/job.py
      - src/shotlab/pretraining/network.py
      - src/shotlab/best/member
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
    params: [hardware, validation, "best_members.${item.m}"]
    outs:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}/model.safetensors
      - results/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members/${item.m}/curves.csv: *curve

  best:
    matrix: {p: ["${profile}"], d: "${best}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/best.py ${item.d} ${item.s} best
    deps:
      - stages/best.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/best
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/members
    params: [hardware, validation, "best.${item.d}"]
    outs:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/model.safetensors
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/curves.csv
      - results/${item.p}/best/${item.d}/seed-${item.s}/readout.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/metrics.json

  evaluate_best:
    matrix: {p: ["${profile}"], d: "${best}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/evaluate.py ${item.d} ${item.s} best
    deps:
      - stages/evaluate.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/best
      - src/shotlab/metadapt/learners/learners.py
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/protocol.py
      - src/shotlab/plugins/loading.py
      - src/shotlab/pipeline/scoring.py
      - artifacts/${item.p}/${item.d}/data
      - artifacts/${item.p}/best/${item.d}/seed-${item.s}/readout/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/best/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/best/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/best/${item.d}/evaluate-${item.s}/metrics.json

  # Each kind of plug-in has its own stages, since each depends on other things.
  backbone_code: &plugin_code
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.backbones}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/plugin_code.py ${item.m}
    deps:
      - stages/plugin_code.py
      - src/shotlab/hashing.py
      - src/shotlab/plugins
      - plugins
    params: ["plugins.backbones.${item.m}.use"]
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt

  head_code:
    <<: *plugin_code
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.heads}"}
    params: ["plugins.heads.${item.m}.use"]

  controller_code:
    <<: *plugin_code
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.controllers}"}
    params: ["plugins.controllers.${item.m}.use"]

  method_code:
    <<: *plugin_code
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.methods}"}
    params: ["plugins.methods.${item.m}.use"]

  head_tune: &plugin_tune
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.heads}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/tune_plugin.py ${item.d} --plugin ${item.m}
    deps:
      - stages/tune_plugin.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/plugins/building.py
      - src/shotlab/pretraining/job.py
      - src/shotlab/plugins/networks.py
      - src/shotlab/pipeline/plugins/recipes.py
      - src/shotlab/pipeline/plugins/networks.py
      - src/shotlab/pipeline/tuning
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
    params: [hardware, validation, search, tune, "plugins.heads.${item.m}"]
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
      - results/${item.p}/plugins/${item.m}/${item.d}/tune.json: {cache: false}

  method_tune:
    <<: *plugin_tune
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.methods}"}
    params: [hardware, validation, search, tune, "plugins.methods.${item.m}"]

  controller_tune:
    <<: *plugin_tune
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], m: "${plugins.controllers}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/tune_plugin_controller.py ${item.d} --plugin ${item.m}
    deps:
      - stages/tune_plugin_controller.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/plugins/building.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/metadapt/controllers
      - src/shotlab/plugins/controllers.py
      - src/shotlab/pipeline/on_stem.py
      - src/shotlab/pipeline/plugins/recipes.py
      - src/shotlab/pipeline/plugins/controllers.py
      - src/shotlab/pipeline/tuning
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${seeds[0]}/search/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
    params: [hardware, validation, features, controllers, tune_controllers, "plugins.controllers.${item.m}"]

  backbone_train: &plugin_train
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.backbones}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/train_plugin.py ${item.d} ${item.s} ${item.m}
    deps:
      - stages/train_plugin.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/plugins/building.py
      - src/shotlab/pretraining/job.py
      - src/shotlab/plugins/networks.py
      - src/shotlab/pipeline/plugins/recipes.py
      - src/shotlab/pipeline/plugins/networks.py
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
    params: [hardware, validation, pretrain, "data.${item.d}", "plugins.backbones.${item.m}"]
    outs:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/metrics.json
    plots:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/curves.csv: *curve

  head_train: &head_train
    <<: *plugin_train
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.heads}"}
    deps:
      - stages/train_plugin.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/plugins/building.py
      - src/shotlab/pretraining/job.py
      - src/shotlab/plugins/networks.py
      - src/shotlab/pipeline/plugins/recipes.py
      - src/shotlab/pipeline/plugins/networks.py
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
    params: [hardware, validation, search, "plugins.heads.${item.m}"]

  method_train:
    <<: *head_train
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.methods}"}
    params: [hardware, validation, search, "plugins.methods.${item.m}"]

  controller_train:
    <<: *plugin_train
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.controllers}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/train_plugin_controller.py ${item.d} ${item.s} ${item.m}
    deps:
      - stages/train_plugin_controller.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/plugins/building.py
      - src/shotlab/metadapt/block
      - src/shotlab/metadapt/search
      - src/shotlab/metadapt/controllers
      - src/shotlab/plugins/controllers.py
      - src/shotlab/pipeline/on_stem.py
      - src/shotlab/pipeline/plugins/recipes.py
      - src/shotlab/pipeline/plugins/controllers.py
      - artifacts/${item.p}/${item.d}/data/train.safetensors
      - artifacts/${item.p}/${item.d}/data/val.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/${item.p}/${item.d}/seed-${item.s}/search/model.safetensors
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/code.txt
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/tune/winner.json
    params: [hardware, validation, features, controllers, "plugins.controllers.${item.m}"]

  backbone_evaluate: &plugin_evaluate
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.backbones}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/evaluate.py ${item.d} ${item.s} ${item.m}
    deps:
      - stages/evaluate.py
      - src/shotlab/hashing.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/backbones/resnet12.py
      - src/shotlab/backbones/dropblock.py
      - src/shotlab/backbones/params.py
      - src/shotlab/backbones/pretrained
      - src/shotlab/training
      - src/shotlab/pretraining/network.py
      - src/shotlab/plugins/building.py
      - src/shotlab/metadapt
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/protocol.py
      - src/shotlab/plugins/controllers.py
      - src/shotlab/plugins/loading.py
      - src/shotlab/plugins/networks.py
      - src/shotlab/pipeline/scoring.py
      - artifacts/${item.p}/${item.d}/data
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/train/model.safetensors
    params: [hardware, evaluate]
    outs:
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/plugins/${item.m}/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics:
      - artifacts/${item.p}/plugins/${item.m}/${item.d}/evaluate-${item.s}/metrics.json

  head_evaluate:
    <<: *plugin_evaluate
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.heads}"}

  controller_evaluate:
    <<: *plugin_evaluate
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.controllers}"}

  method_evaluate:
    <<: *plugin_evaluate
    matrix: {p: ["${profile}"], d: ["${datasets[0]}"], s: "${seeds}", m: "${plugins.methods}"}

  bsmall_download:
    matrix: {p: ["${profile}"], d: "${bsmall.datasets}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/download.py ${item.d} --branch bsmall
    deps:
      - stages/download.py
      - src/shotlab/hashing.py
      - src/shotlab/sources
      - src/shotlab/data/arrays.py
      - src/shotlab/data/imageset.py
      - imported
    params:
      - data.${item.d}.size
    outs:
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/test.safetensors
      - results/${item.p}/bsmall/${item.d}/download.json: {cache: false}

  bsmall:
    matrix: {p: ["${profile}"], d: "${bsmall.datasets}", s: "${seeds}", m: "${bsmall.methods}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/bsmall.py ${item.d} ${item.s} ${item.m} --branch bsmall
    deps:
      - stages/bsmall.py
      - src/shotlab/hashing.py
      - src/shotlab/training
      - src/shotlab/backbones/conv4.py
      - src/shotlab/bsmall/core
      - src/shotlab/pipeline/bsmall/params.py
      - src/shotlab/pipeline/bsmall/training.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/evaluation/learner.py
      - src/shotlab/bsmall/classification.py
      - artifacts/${item.p}/bsmall/${item.d}/data/train.safetensors
      - artifacts/${item.p}/bsmall/${item.d}/data/val.safetensors
    params:
      - hardware.device
      - bsmall.classification
      - bsmall.settings.${item.d}
      - bsmall.dropout.${item.m}
    outs:
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}/models
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}/${item.m}/curves: *curve

  bsmall_sinusoid:
    matrix: {p: ["${profile}"], s: "${bsmall.sinusoid_seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/bsmall_sinusoid.py sinusoid ${item.s} --branch bsmall
    deps:
      - stages/bsmall_sinusoid.py
      - src/shotlab/hashing.py
      - src/shotlab/training
      - src/shotlab/backbones/conv4.py
      - src/shotlab/bsmall/core
      - src/shotlab/pipeline/bsmall/params.py
      - src/shotlab/pipeline/bsmall/training.py
      - src/shotlab/data/arrays.py
      - src/shotlab/bsmall/sinusoids.py
    params: [hardware.device, bsmall.methods, bsmall.sinusoid]
    outs:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/models
      - results/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/metrics.json
    plots:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/curves: &error {x: step, y: val_mse}

  bsmall_sensors:
    matrix: {p: ["${profile}"], s: ["${seeds[0]}"], n: "${bsmall.networks}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/bsmall_sensors.py sinusoid ${item.s} ${item.n} --branch bsmall
    deps:
      - stages/bsmall_sensors.py
      - src/shotlab/hashing.py
      - src/shotlab/training
      - src/shotlab/backbones/conv4.py
      - src/shotlab/bsmall/core
      - src/shotlab/pipeline/bsmall/params.py
      - src/shotlab/pipeline/bsmall/training.py
      - src/shotlab/data/arrays.py
      - src/shotlab/bsmall/sinusoids.py
      - src/shotlab/bsmall/sensors
    params:
      - bsmall.methods
      - bsmall.sinusoid.training
      - bsmall.sinusoid.dropout
      - bsmall.sensors
      - bsmall.graphs.${item.n}
    outs:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.n}/models
      - results/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.n}.json: {cache: false}
    metrics:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.n}/metrics.json
    plots:
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sensors-${item.n}/curves: *error

  evaluate_bsmall:
    matrix: {p: ["${profile}"], d: "${bsmall.datasets}", s: "${seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/evaluate_bsmall.py ${item.d} ${item.s} --branch bsmall
    deps:
      - stages/evaluate_bsmall.py
      - src/shotlab/hashing.py
      - src/shotlab/training
      - src/shotlab/backbones/conv4.py
      - src/shotlab/bsmall/core
      - src/shotlab/pipeline/bsmall/params.py
      - src/shotlab/pipeline/bsmall/training.py
      - src/shotlab/data
      - src/shotlab/heads
      - src/shotlab/evaluation/learner.py
      - src/shotlab/evaluation/protocol.py
      - src/shotlab/bsmall/classification.py
      - src/shotlab/pipeline/bsmall/image_scoring.py
      - src/shotlab/pipeline/bsmall/scoring.py
      - artifacts/${item.p}/bsmall/${item.d}/data
      - artifacts/${item.p}/bsmall/${item.d}/seed-${item.s}
    params: [hardware.device, bsmall.methods, bsmall.evaluate.images]
    outs: &bsmall_scores
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/scores: {cache: false}
      - results/${item.p}/bsmall/${item.d}/seed-${item.s}/evaluate.json: {cache: false}
    metrics: &bsmall_metrics
      - artifacts/${item.p}/bsmall/${item.d}/evaluate-${item.s}/metrics.json

  evaluate_sinusoid:
    matrix: {p: ["${profile}"], d: [sinusoid], s: "${bsmall.sinusoid_seeds}"}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/evaluate_sinusoid.py ${item.d} ${item.s} --branch bsmall
    deps:
      - stages/evaluate_sinusoid.py
      - src/shotlab/hashing.py
      - src/shotlab/training
      - src/shotlab/backbones/conv4.py
      - src/shotlab/bsmall/core
      - src/shotlab/pipeline/bsmall/params.py
      - src/shotlab/pipeline/bsmall/training.py
      - src/shotlab/data/arrays.py
      - src/shotlab/bsmall/sinusoids.py
      - src/shotlab/pipeline/bsmall/sinusoid_scoring.py
      - src/shotlab/pipeline/bsmall/scoring.py
      - artifacts/${item.p}/bsmall/sinusoid/seed-${item.s}/sinusoid/models
    params: [hardware.device, bsmall.methods, bsmall.sinusoid, bsmall.evaluate.sinusoid]
    outs: *bsmall_scores
    metrics: *bsmall_metrics

  report:
    matrix: {p: ["${profile}"]}
    cmd: PYTHONPATH=src python -m shotlab.launch stages/report.py
    deps:
      - stages/report.py
      - src/shotlab/report
      - src/shotlab/evaluation
      - results/${item.p}
    params:
      - params.yaml:
    outs:
      - reports/${item.p}: {cache: false}

# Written by `shotlab stages`, with the stages that params.yaml needs. See docs/pipeline.md.
# Stages that you add are kept, and edits to these are not.
# Axes: p is the profile, d the data set, s the training seed, and m the method.
# check_params writes each stage's share of params.yaml into artifacts/PROFILE/settings/.
stages:
  check_params:
    matrix: {p: ['${profile}']}
    cmd: python src/shotlab/launch.py check_params
    deps:
      - stages/check_params.py
      - src/shotlab
      - plugins
    params:
      - params.yaml:
    outs:
      - artifacts/demo/settings: {persist: true}

  download:
    matrix: {p: [demo], d: [glyphs, symbols]}
    cmd: python src/shotlab/launch.py download download@${key}
    deps:
      - stages/download.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/inputs
      - src/shotlab/datasets
      - src/shotlab/pipeline/own_data/images.py
      - artifacts/demo/settings/download@${key}.json
    outs:
      - artifacts/demo/${item.d}/data
      - results/demo/${item.d}/download.json: {cache: false, persist: true}

  pretrain:
    matrix: {p: [demo], d: [glyphs, symbols], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train pretrain@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - artifacts/demo/settings/pretrain@${key}.json
      - artifacts/demo/${item.d}/data
    outs:
      - artifacts/demo/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - results/demo/${item.d}/seed-${item.s}/pretrain.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/${item.d}/seed-${item.s}/pretrain/metrics.json
    plots:
      - artifacts/demo/${item.d}/seed-${item.s}/pretrain/curves.csv: {x: step}

  tune:
    matrix: {p: [demo], d: [glyphs, symbols]}
    cmd: python src/shotlab/launch.py tune tune@${key}
    deps:
      - stages/tune.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/pipeline/tuning
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/tune@${key}.json
      - artifacts/demo/${item.d}/data
      - artifacts/demo/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
    outs:
      - artifacts/demo/${item.d}/tune/winner.json
      - results/demo/${item.d}/tune.json: {cache: false, persist: true}

  search:
    matrix: {p: [demo], d: [glyphs, symbols], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train search@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/search@${key}.json
      - artifacts/demo/${item.d}/data
      - artifacts/demo/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/${item.d}/tune/winner.json
    outs:
      - artifacts/demo/${item.d}/seed-${item.s}/search/model.safetensors
      - results/demo/${item.d}/seed-${item.s}/search.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/${item.d}/seed-${item.s}/search/metrics.json
    plots:
      - artifacts/demo/${item.d}/seed-${item.s}/search/curves.csv: {x: step}

  tune_controllers:
    matrix: {p: [demo], d: [glyphs, symbols]}
    cmd: python src/shotlab/launch.py tune tune_controllers@${key}
    deps:
      - stages/tune.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/pipeline/tuning
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/tune_controllers@${key}.json
      - artifacts/demo/${item.d}/data
      - artifacts/demo/${item.d}/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/demo/${item.d}/seed-${seeds[0]}/search/model.safetensors
    outs:
      - artifacts/demo/${item.d}/tune_controllers/winner.json
      - results/demo/${item.d}/tune_controllers.json: {cache: false, persist: true}

  controllers:
    matrix: {p: [demo], d: [glyphs, symbols], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train controllers@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/controllers@${key}.json
      - artifacts/demo/${item.d}/data
      - artifacts/demo/${item.d}/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/${item.d}/seed-${item.s}/search/model.safetensors
      - artifacts/demo/${item.d}/tune_controllers/winner.json
    outs:
      - artifacts/demo/${item.d}/seed-${item.s}/controllers/model.safetensors
      - results/demo/${item.d}/seed-${item.s}/controllers.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/${item.d}/seed-${item.s}/controllers/metrics.json
    plots:
      - artifacts/demo/${item.d}/seed-${item.s}/controllers/curves.csv: {x: step}

  search_apart:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train search_apart@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/search_apart@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/tune/winner.json
    outs:
      - artifacts/demo/glyphs/seed-${item.s}/search_apart/model.safetensors
      - results/demo/glyphs/seed-${item.s}/search_apart.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/glyphs/seed-${item.s}/search_apart/metrics.json
    plots:
      - artifacts/demo/glyphs/seed-${item.s}/search_apart/curves.csv: {x: step}

  controllers_apart:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train controllers_apart@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/controllers_apart@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/seed-${item.s}/search_apart/model.safetensors
      - artifacts/demo/glyphs/tune_controllers/winner.json
    outs:
      - artifacts/demo/glyphs/seed-${item.s}/controllers_apart/model.safetensors
      - results/demo/glyphs/seed-${item.s}/controllers_apart.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/glyphs/seed-${item.s}/controllers_apart/metrics.json
    plots:
      - artifacts/demo/glyphs/seed-${item.s}/controllers_apart/curves.csv: {x: step}

  ablate:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [resnet12_continued, dag_uniform, dag_first_order, dag_second_order, dag_uniform_apart, dag_first_order_apart]}
    cmd: python src/shotlab/launch.py train ablate@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/ablate@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/tune/winner.json
    outs:
      - artifacts/demo/glyphs/seed-${item.s}/${item.m}/model.safetensors
      - results/demo/glyphs/seed-${item.s}/${item.m}.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/glyphs/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/demo/glyphs/seed-${item.s}/${item.m}/curves.csv: {x: step}

  ablate_search:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [s_metadapt]}
    cmd: python src/shotlab/launch.py train ablate_search@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/ablate_search@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/tune/winner.json
    outs:
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt/model.safetensors
      - results/demo/glyphs/seed-${item.s}/s_metadapt.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt/metrics.json
    plots:
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt/curves.csv: {x: step}

  ablate_controllers:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [s_metadapt]}
    cmd: python src/shotlab/launch.py train ablate_controllers@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/ablate_controllers@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt/model.safetensors
      - artifacts/demo/glyphs/tune_controllers/winner.json
    outs:
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt-controllers/model.safetensors
      - results/demo/glyphs/seed-${item.s}/s_metadapt-controllers.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt-controllers/metrics.json
    plots:
      - artifacts/demo/glyphs/seed-${item.s}/s_metadapt-controllers/curves.csv: {x: step}

  evaluate:
    matrix: {p: [demo], d: [glyphs, symbols], s: '${seeds}'}
    cmd: python src/shotlab/launch.py evaluate evaluate@${key}
    deps:
      - stages/evaluate.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/evaluation
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/evaluate@${key}.json
      - artifacts/demo/${item.d}/data
      - artifacts/demo/${item.d}/seed-${item.s}
    outs:
      - results/demo/${item.d}/seed-${item.s}/scores: {cache: false, persist: true}
      - results/demo/${item.d}/seed-${item.s}/evaluate.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/${item.d}/evaluate-${item.s}/metrics.json

  transfer:
    matrix: {p: [demo], d: [symbols], s: '${seeds}', m: [metadapt_transferred]}
    cmd: python src/shotlab/launch.py train transfer@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/transfer@${key}.json
      - artifacts/demo/symbols/data
      - artifacts/demo/symbols/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/seed-${item.s}/search/model.safetensors
      - artifacts/demo/symbols/tune/winner.json
    outs:
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred/model.safetensors
      - results/demo/symbols/seed-${item.s}/metadapt_transferred.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred/metrics.json
    plots:
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred/curves.csv: {x: step}

  transfer_controllers:
    matrix: {p: [demo], d: [symbols], s: '${seeds}', m: [metadapt_transferred]}
    cmd: python src/shotlab/launch.py train transfer_controllers@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - artifacts/demo/settings/transfer_controllers@${key}.json
      - artifacts/demo/symbols/data
      - artifacts/demo/symbols/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred/model.safetensors
      - artifacts/demo/symbols/tune_controllers/winner.json
    outs:
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred-controllers/model.safetensors
      - results/demo/symbols/seed-${item.s}/metadapt_transferred-controllers.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred-controllers/metrics.json
    plots:
      - artifacts/demo/symbols/seed-${item.s}/metadapt_transferred-controllers/curves.csv: {x: step}

  best_member:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [upright]}
    cmd: python src/shotlab/launch.py train best_member@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/best
      - artifacts/demo/settings/best_member@${key}.json
      - artifacts/demo/glyphs/data
    outs:
      - artifacts/demo/best/glyphs/seed-${item.s}/members/upright/model.safetensors
      - results/demo/best/glyphs/seed-${item.s}/members/upright.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/best/glyphs/seed-${item.s}/members/upright/metrics.json
    plots:
      - artifacts/demo/best/glyphs/seed-${item.s}/members/upright/curves.csv: {x: step}

  best:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train best@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/best
      - artifacts/demo/settings/best@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/best/glyphs/seed-${item.s}/members/upright/model.safetensors
    outs:
      - artifacts/demo/best/glyphs/seed-${item.s}/readout/model.safetensors
      - results/demo/best/glyphs/seed-${item.s}/readout.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/best/glyphs/seed-${item.s}/readout/metrics.json
    plots:
      - artifacts/demo/best/glyphs/seed-${item.s}/readout/curves.csv: {x: step}

  evaluate_best:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}'}
    cmd: python src/shotlab/launch.py evaluate evaluate_best@${key}
    deps:
      - stages/evaluate.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/evaluation
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/best
      - artifacts/demo/settings/evaluate_best@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/best/glyphs/seed-${item.s}
    outs:
      - results/demo/best/glyphs/seed-${item.s}/scores: {cache: false, persist: true}
      - results/demo/best/glyphs/seed-${item.s}/evaluate.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/best/glyphs/evaluate-${item.s}/metrics.json

  bsmall:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [maml, bsmall]}
    cmd: python src/shotlab/launch.py train bsmall@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/bsmall
      - artifacts/demo/settings/bsmall@${key}.json
      - artifacts/demo/glyphs/data
    outs:
      - artifacts/demo/bsmall/glyphs/seed-${item.s}/${item.m}/models
      - results/demo/bsmall/glyphs/seed-${item.s}/${item.m}.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/bsmall/glyphs/seed-${item.s}/${item.m}/metrics.json
    plots:
      - artifacts/demo/bsmall/glyphs/seed-${item.s}/${item.m}/curves: {x: step}

  evaluate_bsmall:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}'}
    cmd: python src/shotlab/launch.py evaluate evaluate_bsmall@${key}
    deps:
      - stages/evaluate.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/evaluation
      - src/shotlab/methods/bsmall
      - artifacts/demo/settings/evaluate_bsmall@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/bsmall/glyphs/seed-${item.s}
    outs:
      - results/demo/bsmall/glyphs/seed-${item.s}/scores: {cache: false, persist: true}
      - results/demo/bsmall/glyphs/seed-${item.s}/evaluate.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/bsmall/glyphs/evaluate-${item.s}/metrics.json

  bsmall_sinusoid:
    matrix: {p: [demo], d: [sinusoid], s: '${seeds}'}
    cmd: python src/shotlab/launch.py train bsmall_sinusoid@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/bsmall
      - artifacts/demo/settings/bsmall_sinusoid@${key}.json
    outs:
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}/sinusoid/models
      - results/demo/bsmall/sinusoid/seed-${item.s}/sinusoid.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}/sinusoid/metrics.json
    plots:
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}/sinusoid/curves: {x: step}

  bsmall_sensors:
    matrix: {p: [demo], d: [sinusoid], s: '${seeds}', m: [line]}
    cmd: python src/shotlab/launch.py train bsmall_sensors@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/bsmall
      - artifacts/demo/settings/bsmall_sensors@${key}.json
    outs:
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}/sensors-line/models
      - results/demo/bsmall/sinusoid/seed-${item.s}/sensors-line.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}/sensors-line/metrics.json
    plots:
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}/sensors-line/curves: {x: step}

  evaluate_sinusoid:
    matrix: {p: [demo], d: [sinusoid], s: '${seeds}'}
    cmd: python src/shotlab/launch.py evaluate evaluate_sinusoid@${key}
    deps:
      - stages/evaluate.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/evaluation
      - src/shotlab/methods/bsmall
      - artifacts/demo/settings/evaluate_sinusoid@${key}.json
      - artifacts/demo/bsmall/sinusoid/seed-${item.s}
    outs:
      - results/demo/bsmall/sinusoid/seed-${item.s}/scores: {cache: false, persist: true}
      - results/demo/bsmall/sinusoid/seed-${item.s}/evaluate.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/bsmall/sinusoid/evaluate-${item.s}/metrics.json

  controller_tune:
    matrix: {p: [demo], d: [glyphs], m: [set_controllers]}
    cmd: python src/shotlab/launch.py tune controller_tune@${key}
    deps:
      - stages/tune.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/pipeline/tuning
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - src/shotlab/methods/plugins
      - src/shotlab/plugins/set_controller.py
      - artifacts/demo/settings/controller_tune@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${seeds[0]}/pretrain/model.safetensors
      - artifacts/demo/glyphs/seed-${seeds[0]}/search/model.safetensors
    outs:
      - artifacts/demo/plugins/set_controllers/glyphs/tune/winner.json
      - results/demo/plugins/set_controllers/glyphs/tune.json: {cache: false, persist: true}

  controller_train:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [set_controllers]}
    cmd: python src/shotlab/launch.py train controller_train@${key}
    deps:
      - stages/train.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/metadapt
      - src/shotlab/methods/plugins
      - src/shotlab/plugins/set_controller.py
      - artifacts/demo/settings/controller_train@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/glyphs/seed-${item.s}/pretrain/model.safetensors
      - artifacts/demo/glyphs/seed-${item.s}/search/model.safetensors
      - artifacts/demo/plugins/set_controllers/glyphs/tune/winner.json
    outs:
      - artifacts/demo/plugins/set_controllers/glyphs/seed-${item.s}/train/model.safetensors
      - results/demo/plugins/set_controllers/glyphs/seed-${item.s}/train.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/plugins/set_controllers/glyphs/seed-${item.s}/train/metrics.json
    plots:
      - artifacts/demo/plugins/set_controllers/glyphs/seed-${item.s}/train/curves.csv: {x: step}

  controller_evaluate:
    matrix: {p: [demo], d: [glyphs], s: '${seeds}', m: [set_controllers]}
    cmd: python src/shotlab/launch.py evaluate controller_evaluate@${key}
    deps:
      - stages/evaluate.py
      - src/shotlab/core
      - src/shotlab/data
      - src/shotlab/models
      - src/shotlab/heads
      - src/shotlab/training
      - src/shotlab/evaluation
      - src/shotlab/methods/anil.py
      - src/shotlab/methods/baseline_plus.py
      - src/shotlab/methods/baselines.py
      - src/shotlab/methods/catalogue.py
      - src/shotlab/methods/feat.py
      - src/shotlab/methods/heads.py
      - src/shotlab/methods/metadapt
      - src/shotlab/methods/plugins
      - src/shotlab/methods/relation_net.py
      - src/shotlab/plugins/set_controller.py
      - artifacts/demo/settings/controller_evaluate@${key}.json
      - artifacts/demo/glyphs/data
      - artifacts/demo/plugins/set_controllers/glyphs/seed-${item.s}
    outs:
      - results/demo/plugins/set_controllers/glyphs/seed-${item.s}/scores: {cache: false, persist: true}
      - results/demo/plugins/set_controllers/glyphs/seed-${item.s}/evaluate.json: {cache: false, persist: true}
    metrics:
      - artifacts/demo/plugins/set_controllers/glyphs/evaluate-${item.s}/metrics.json

  report:
    matrix: {p: ['${profile}']}
    cmd: python src/shotlab/launch.py report
    deps:
      - stages/report.py
      - src/shotlab
      - plugins
      - results/demo
    params:
      - params.yaml:
    outs:
      - reports/demo: {cache: false, persist: true}

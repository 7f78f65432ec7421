# Prototypical networks on Omniglot, for two CPU cores.
# Its report sets the result beside the published one.
profile: omniglot
seeds: [0]
datasets: [omniglot]

methods:
  main: [protonet]

data:
  omniglot: {size: 28}

validation:
  episodes: 400
  images_per_class: 20

protonet:
  steps: 6000
  validate_every: 1000
  lr: 0.003
  episode: {way: 60, shot: 2, queries: 3}

evaluate:
  way: 5
  shots: [1, 5]
  queries: 15
  test_episodes: 2000
  val_episodes: 400

# Ibrahim et al. (2020): a genetic algorithm over feature groups, for Arabic phonemes and their
# distinctive features. KAPD has no public download; arrange it as <speaker>/<name>.wav with
# TextGrids. The attribute table is a model-labelled reconstruction. See `make reproduce-ibrahim`.
runs: ../runs

corpus:
  layout: textgrid
  path: ${SLID_DATA:-../data}/kapd

features: [phoneme_frames]

split:
  folds: each_speaker

select:
  method: {kind: group_ga, selection: hybrid, crossover: uniform}
  fitness:
    classifier: &network {kind: mlp, hidden: [100, 100], early_stopping: true, patience: 5}
    folds: 1
    weight: 1  # the paper's fitness has no penalty on the feature count

classifiers:
  - *network
  - {kind: attributes, table: ../data/attributes/arabic_dpf.csv, classifier: *network}

evaluate:
  heard_voices: false
  as_published: {test_size: 0.3}
  tsne: [[sb10, ss10], [hz10, ss10]]

compare:
  variants:
    hybrid, uniform: {}
    roulette, uniform: {select.method.selection: roulette}
    tournament, uniform: {select.method.selection: tournament}
    hybrid, one-point: {select.method.crossover: one_point}
    hybrid, two-point: {select.method.crossover: two_point}
  repeats: 1

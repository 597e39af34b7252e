# Guha et al. (2020) on CSS10, with the paper's settings.
# `make reproduce-guha` generates the paper's tables.
runs: ../runs

corpus:
  layout: css10
  path: ${SLID_DATA:-../data}/css10
  seconds: [2, 10]
  per_label: 700

features: [mel_rasta_plp]

split:
  by: recording  # one speaker per language, so all results are marked speaker-confounded
  test_size: 0.25

select:
  # For the search in the authors' code: {kind: hs_nmr, follows: code}
  method: {kind: hs_nmr, population: 20, breeding_probability: 0.5, transfer: s}
  budget: 1160  # 30 generations
  fitness: {classifier: {kind: knn, neighbours: 30}, folds: 1, weight: 0.9}

classifiers:
  - {kind: rf, trees: 100}
  - svm
  - {kind: knn, neighbours: 10}
  - {kind: mlp, hidden: 100}
  - nb

evaluate:
  as_published: true

compare:  # the baselines, with equal budgets and weights and the default transfer function
  vary:
    select.method:
      [hs_nmr, bga, bpso, bgsa, bcs, bdfa, bffa, bba, bgwo, bwo, bnmr, bmfo, balo, bkha, abbsf, rths,
       hs, random, all]
    classifiers: [{kind: rf, trees: 100}]
    evaluate.as_published: [false]
  repeats: 1

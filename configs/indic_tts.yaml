# Guha et al. (2020) on Indic TTS, with the paper's settings.
# `make reproduce-guha` generates the paper's tables.
runs: ../runs

corpus:
  layout: indic_tts
  path: ${SLID_DATA:-../data}/indic_tts
  labels:  # the paper's ten languages
    [assamese, bengali, english, gujarati, hindi, kannada, malayalam, marathi, tamil, telugu]
  rename: {bangla: bengali}
  seconds: [0, 10]
  per_label: 320

features: [mel_rasta_plp]

split:
  by: speaker  # two speakers per language: one for training and one for testing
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
  - {kind: mlp, hidden: 120}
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

# Guha et al. (2020) on VoxForge, with the paper's settings.
# `make reproduce-guha` generates the paper's tables.
runs: ../runs

corpus:
  layout: voxforge
  path: ${SLID_DATA:-../data}/voxforge
  labels: [en, fr, de, it, ru, es]  # the paper's six languages
  rename: {english: en, french: fr, german: de, italian: it, russian: ru, spanish: es,
           English: en, French: fr, German: de, Italian: it, Russian: ru, Spanish: es}
  seconds: [3, 15]
  per_label: 150

features: [mel_rasta_plp]

split:
  by: speaker
  test_size: 0.25

select:
  # For the search in the authors' code: {kind: hs_nmr, follows: code}
  method: {kind: hs_nmr, population: 20, breeding_probability: 0.5, transfer: s}
  budget: 1160  # 30 generations
  fitness: {classifier: {kind: knn, neighbours: 30}, folds: 1, weight: 0.9}

classifiers:
  - {kind: rf, trees: 50}
  - svm
  - {kind: knn, neighbours: 5}
  - {kind: mlp, hidden: 80}
  - nb

evaluate:
  as_published: true

compare:  # the baselines, with equal budgets and weights and the default transfer function
  vary:
    select.method:
      [hs_nmr, bga, bpso, bgsa, bcs, bdfa, bffa, bba, bgwo, bwo, bnmr, bmfo, balo, bkha, abbsf, rths,
       hs, random, all]
    classifiers: [{kind: rf, trees: 50}]
    evaluate.as_published: [false]
  repeats: 1

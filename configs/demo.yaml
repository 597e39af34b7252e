# Telephone prompts in three languages, two speakers each, with the paper's features.
runs: ../runs

corpus:
  layout: manifest
  path: ../data/demo/manifest.csv

features: [mel_rasta_plp]

split:
  folds: 2  # train on one speaker per language, and test on the other

select:
  method: hs_nmr
  budget: 300

classifiers: [lda, rf]

compare:
  vary: {select.method: [hs_nmr, hs, random, all]}
  repeats: 1

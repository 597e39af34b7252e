# The demo's clips and folds, with Whisper features. The first run downloads a 1 GB checkpoint.
runs: ../runs

corpus:
  layout: manifest
  path: ../data/demo/manifest.csv

features: [whisper]

split:
  folds: 2

# The fast recipe, on the demo's clips. Copy `features` into your own config.
runs: ../runs

corpus:
  layout: manifest
  path: ../data/demo/manifest.csv

split:
  folds: 2

# Nine of whisper-small's twelve layers, of which the last six process every second frame.
features:
  - {kind: whisper, layers: [7, 9], thin_after: 3, decoder: false, logits: false}

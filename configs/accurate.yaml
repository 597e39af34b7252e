# The accurate recipe, on the demo's clips. Copy `features` and `cascade` into your own config.
runs: ../runs

corpus:
  layout: manifest
  path: ../data/demo/manifest.csv

split:
  folds: 2

# In prediction, only the clips that leave neither at whisper-tiny nor at whisper-small reach this
# checkpoint. Training runs it on every clip, which takes seconds per clip without a GPU.
features:
  - {kind: whisper, checkpoint: openai/whisper-large-v3-turbo}
cascade: true

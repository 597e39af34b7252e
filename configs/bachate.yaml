# Bachate et al. (2022): isolated word recognition with a recurrent network whose hidden size is
# tuned by the grasshopper optimisation algorithm (GOA). Requires the `neural` extra.
# The Marathi corpus is available from tdil-dc.in on application; list its files in a manifest.
# `make reproduce-bachate` runs all six partitions.
runs: ../runs

corpus:
  layout: manifest
  path: ${SLID_DATA:-../data}/marathi_words/manifest.csv
  part: 1/6

features:
  - {kind: mfcc_spectral, smoothing: 3, median: 3}

split:
  test_size: 0.2

select:
  method: all

classifiers:
  - <<: &plain {hidden: 30, stride: 1, noise: 0, label_smoothing: 0, learning_rate: 0.001, epochs: 50, patience: 5}
    kind: rnn
    name: goa_rnn
    tune: &search
      method: goa
      space: {hidden: [5, 55]}
      budget: 260
      folds: 1
      objective: accuracy_precision
  # The paper's text specifies a plain RNN (above), but its equations are gated, stacked and
  # bidirectional.
  - {<<: *plain, kind: lstm, name: goa_gated, layers: 2, bidirectional: true, tune: *search}
  - {<<: *plain, kind: rnn, name: exhaustive_rnn, tune: {<<: *search, method: grid}}
  - {<<: *plain, kind: rnn}
  - {<<: *plain, kind: lstm}
  - {<<: *plain, kind: cnn, hidden: 32, layers: 2, width: 5}

evaluate:
  heard_voices: false
  as_published: true

compare:
  vary: {select.method: [all]}

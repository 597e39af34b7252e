# Namburi and Satya Sai Ram (2022): speaker identification with a network whose architecture is
# tuned by monarch butterfly optimisation (MBO). The paper's corpus is private; use any manifest
# with a speaker column. See `make reproduce-namburi`.
runs: ../runs

corpus:
  layout: manifest
  path: ${SLID_DATA:-../data}/speakers/manifest.csv
  target: speaker

features: [mfcc_lpc]

split:
  test_size: 0.2

select:
  method: all

classifiers:
  - kind: lm_network
    name: mmbo
    tune: &search
      method: mmbo
      space: {hidden: {layers: [1, 5], units: [1, 30]}}
      budget: 4010  # a population of 10, and 400 iterations
      folds: 1
      objective: accuracy
  - {kind: lm_network, name: mbo, tune: {<<: *search, method: mbo}}
  - {kind: lm_network, name: ombo, tune: {<<: *search, method: ombo}}
  - {kind: lm_network, name: cmbo, tune: {<<: *search, method: cmbo}}
  - {kind: lm_network, name: random, tune: {<<: *search, method: random}}
  - {kind: lm_network, name: grid, tune: {<<: *search, method: grid}}
  - {kind: lm_network, name: default, hidden: 10}
  - {kind: lm_network, name: one_output, hidden: [19, 23, 23], outputs: index}  # best in the paper

evaluate:
  as_published: true

compare:
  vary: {select.method: [all]}

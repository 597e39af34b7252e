# Bakshi and Kopparapu (2021): feature selection that is robust to duration mismatch.
# Requires the `opensmile` extra. The corpus is All India Radio news, doi:10.21227/xm4q-s210 on IEEE
# DataPort, as <language>/<file>. `make reproduce-bakshi` generates the paper's tables.
runs: ../runs

corpus:
  layout: folders
  path: ${SLID_DATA:-../data}/all_india_radio

audio:
  durations: [30, 15, 10, 5, 3, 1, 0.5, 0.2]
  pieces: 10  # the paper has no limit, which gives 135,000 segments at 0.2 s alone

features: [is10]

split:
  by: recording  # the corpus has no speaker IDs
  folds: 5

select:
  method: dnfs
  keep: 150

classifiers:
  - mlp
  - svm
  - rf
  - {kind: fusion, name: mlp+svm, members: [mlp, svm]}
  - {kind: fusion, name: mlp+svm+rf, members: [mlp, svm, rf]}

evaluate:
  heard_voices: false
  as_published: true

compare:  # trained on 30 s segments
  vary:
    select.keep: [25, 50, 75, 100, 125, 150, 175, 200]
    classifiers: [mlp]
    evaluate.as_published: [false]
  repeats: 1

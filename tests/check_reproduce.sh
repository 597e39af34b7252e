#!/bin/sh
# Runs `make reproduce` in its full-corpus mode on miniature synthetic corpora, with small budgets.
set -eu
cd "$(dirname "$0")/.."
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
"${BIN:-.venv/bin}/python" -m tests.miniatures "$temporary_directory"

reproduce_paper() {
    paper=$1
    shift
    make "reproduce-$paper" SLID_DATA="$temporary_directory" SAMPLE=0 \
        SET="runs=$temporary_directory/runs $*"
}

format_budget_settings() {
    for classifier_name; do
        printf 'classifiers.%s.tune.budget=12 ' "$classifier_name"
    done
}

reproduce_paper guha select.budget=60
reproduce_paper bakshi audio.pieces=2 classifiers.mlp.epochs=20 classifiers.rf.trees=10
reproduce_paper namburi "$(format_budget_settings mbo ombo cmbo mmbo random grid)"
reproduce_paper bachate "$(format_budget_settings goa_rnn goa_gated exhaustive_rnn)"
reproduce_paper ibrahim select.budget=3 select.fitness.classifier.epochs=2
reproduce_paper tables select.budget=40

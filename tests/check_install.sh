#!/bin/sh
# Installs slid outside the checkout, from a wheel and from a git URL, and runs it on a corpus.
set -eu
project_directory=$(cd "$(dirname "$0")/.." && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"
unset PYTHONPATH

sh "$project_directory/scripts/create_venv.sh" venv
git clone -q "$project_directory" clone
venv/bin/pip wheel -q --no-deps --wheel-dir wheels ./clone
if venv/bin/python -m zipfile -l wheels/*.whl | grep -q flac; then
    echo "The wheel contains FLAC files." >&2
    exit 1
fi

for package in wheels/*.whl "git+file://$project_directory"; do
    venv/bin/pip install -q "$package"
    if venv/bin/pip show -q torch 2>/dev/null; then
        echo "Installing $package without extras also installed torch." >&2
        exit 1
    fi
    mkdir -p work/corpus
    cp -r clone/data/demo/es clone/data/demo/fr work/corpus
    (
        cd work
        slid=../venv/bin/slid
        $slid predict corpus/fr/june/agent-pass.flac | grep French
        $slid predict corpus/fr/june/agent-pass.flac --labels fra,Castilian | grep French
        $slid diarize corpus/fr/june/agent-pass.flac --format eaf,rttm --output out --html page.html
        $slid init corpus
        $slid evaluate --config corpus.yaml
        $slid train --config corpus.yaml
        $slid predict --model runs/corpus/latest/models/lda.npz corpus/es/july --json >predictions.jsonl
        test "$(wc -l <predictions.jsonl)" -eq 48
    )
    venv/bin/pip uninstall -q -y slidcli
    rm -r work
done
echo "The wheel and git installations passed."

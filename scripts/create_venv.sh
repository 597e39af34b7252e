#!/bin/sh
# Usage: create_venv.sh DIRECTORY [VERSION]
# Creates a virtual environment of Python VERSION, by default that in .python-version.
# An existing environment is kept if it has that version, and is replaced otherwise.
# PYTHON is the interpreter's path. If unset, one is searched for or downloaded into .python/.
set -eu
project_directory=$(cd "$(dirname "$0")/.." && pwd)
download_directory=$project_directory/.python
version=${2:-$(tr -d '[:space:]' <"$project_directory/.python-version")}
venv_directory=$1

has_required_version() {
    [ "$("$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)" = "$version" ]
}

# Debian packages ensurepip separately, and `venv` fails without it.
can_create_venv() {
    has_required_version "$1" && "$1" -c 'import ensurepip' 2>/dev/null
}

find_python() {
    for candidate in "python$version" python3 \
        "${PYENV_ROOT:-${HOME:-}/.pyenv}/versions/$version"*/bin/python \
        "$download_directory"/*/bin/"python$version"; do
        if can_create_venv "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    return 1
}

download_with_micromamba() {
    command -v micromamba >/dev/null &&
        micromamba create -q -y -p "$download_directory/conda-$version" \
            --override-channels -c conda-forge "python=$version" pip
}

download_with_uv() {
    if ! uv=$(command -v uv); then
        uv=$download_directory/.uv/bin/uv
        python3 -m venv "$download_directory/.uv" || return
        "$download_directory/.uv/bin/pip" install -q uv || return
    fi
    "$uv" python install --no-bin --install-dir "$download_directory" "$version"
}

if [ -f "$venv_directory/pyvenv.cfg" ] && has_required_version "$venv_directory/bin/python" &&
    [ -x "$venv_directory/bin/pip" ]; then
    exit 0
fi

if [ -n "${PYTHON:-}" ]; then
    if ! can_create_venv "$PYTHON"; then
        echo "PYTHON=$PYTHON is not Python $version with the venv and ensurepip modules." >&2
        exit 1
    fi
elif ! PYTHON=$(find_python); then
    echo "Python $version was not found. Downloading it into $download_directory." >&2
    download_with_micromamba || download_with_uv || true
    if ! PYTHON=$(find_python); then
        echo "Cannot download Python $version. Install it, and set PYTHON to its path." >&2
        exit 1
    fi
fi

if [ -f "$venv_directory/pyvenv.cfg" ]; then
    echo "Replacing $venv_directory with a Python $version environment." >&2
    "$PYTHON" -m venv --clear "$venv_directory"
else
    "$PYTHON" -m venv "$venv_directory"
fi

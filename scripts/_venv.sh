# Sourced by the other scripts. Sets $root and $venv, and defines `prepare [EXTRAS]`.
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv

find_python() {
    for candidate in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "inview needs Python 3.11 or newer. Set PYTHON to its path." >&2
    return 1
}

# Installs this clone into .venv, again whenever setup.cfg changes.
prepare() {
    stamp=$venv/installed-${1:-base}
    cmp -s "$root/setup.cfg" "$stamp" && return
    echo "Setting up $venv ..." >&2
    if [ ! -x "$venv/bin/pip" ]; then
        python=$(find_python)
        "$python" -m venv "$venv" >&2
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root${1:+[$1]}" >&2
    mark_installed
}

mark_installed() {
    rm -f "$stamp"
    cp "$root/setup.cfg" "$stamp"
}

# prepare_other PYTHON RESOLUTION: points $venv at a further one, with the `lowest-direct` or the `highest` versions.
prepare_other() {
    venv=$root/.venvs/$("$1" -c 'import platform; print(platform.python_version())')-$2
    stamp=$venv/installed-test
    cmp -s "$root/setup.cfg" "$stamp" && return
    echo "Setting up $venv ..." >&2
    "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check uv >&2
    uv=$root/.venv/bin/uv
    "$uv" venv --quiet --clear --python "$(command -v "$1")" "$venv" >&2
    "$uv" pip install --quiet --python "$venv" --resolution "$2" --editable "$root" >&2
    # The tests' own tools have no floors. What is installed already stays as it is.
    "$uv" pip install --quiet --python "$venv" --editable "${root}[test]" pip >&2
    mark_installed
}

# shellcheck shell=bash
# Finds or installs a Python that has Salt. Set $repo to the clone, then source this file.
: "${repo:?}"

SALT_3008='salt>=3008,<3009'

# Print the first Python that has Salt: $SALTERN_PYTHON, .venv, Salt's packages, then PATH.
find_python() {
    if [ -n "${SALTERN_PYTHON:-}" ]; then
        echo "$SALTERN_PYTHON"
    elif [ -x "$repo/.venv/bin/salt-call" ]; then
        echo "$repo/.venv/bin/python"
    elif [ -x /opt/saltstack/salt/bin/python3 ]; then
        echo /opt/saltstack/salt/bin/python3
    elif python3 -c 'import salt.version' 2>/dev/null; then
        command -v python3
    else
        return 1
    fi
}

# create_environment FOLDER VERSION...: on the first of these Pythons that is installed. Salt
# ships on the first one, so micromamba fetches that before we settle for `python3`.
create_environment() {
    folder=$1
    shift
    [ -x "$folder/bin/python" ] && "$folder/bin/python" -m pip --version >/dev/null && return
    echo "Creating $folder" >&2
    rm -rf "$folder"
    for version; do
        "python$version" -m venv "$folder" >/dev/null 2>&1 && return
        rm -rf "$folder"
    done
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$folder" -c conda-forge "python=$1" pip >&2 && return
        rm -rf "$folder"
    fi
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' && python3 -m venv "$folder" && return
    echo "Install Python 3.10 or newer, with its venv module (Debian: python3-venv)." >&2
    return 1
}

# install_packages FOLDER PIP_ARGUMENT...: once for each list of arguments.
install_packages() {
    folder=$1
    shift
    stamp="$folder/.installed-$(echo "$@" | cksum | cut -d' ' -f1)"
    [ -e "$stamp" ] && return
    echo "Installing $*" >&2
    "$folder/bin/python" -m pip install --quiet "$@" >"$folder/pip.log" 2>&1 || {
        cat "$folder/pip.log" >&2
        return 1
    }
    touch "$stamp"
}

# The salt-proxy of 3008 needs Python 3.12 or newer.
install_salt() {
    create_environment "$repo/.venv" 3.14 3.13 3.12 &&
        install_packages "$repo/.venv" "$SALT_3008" pyvmomi
}

# run_module MODULE ARGUMENT...: become that module of the library.
run_module() {
    python=$(find_python) || { install_salt && python=$(find_python); } || exit 1
    # The library takes the place of the caller's folder in the import path.
    exec "$python" -c '
import sys
library, module, *sys.argv = sys.argv[1:]
sys.path[:] = [library, *filter(None, sys.path)]
sys.exit(__import__(module, fromlist=["main"]).main())' "$repo/_utils" "$1" "$0" "${@:2}"
}

#!/usr/bin/env bash
# Tests an installed inlay inside Python, with NumPy and PyTorch, and holds its DLPack structs to the real header.
# usage: run.sh PREFIX [PYTEST_ARGUMENT...]
prefix=$(realpath -e "${1:?usage: run.sh PREFIX [PYTEST_ARGUMENT...]}") || exit
# shellcheck source=environment.sh
source "$(dirname "$0")/environment.sh"
export CMAKE_PREFIX_PATH=$prefix

cp -r "$root/examples/python" example
"$python" -m pip install --quiet --root-user-action ignore --no-build-isolation --no-deps --no-index --target installed ./example

cmake -S "$root/tests/python" -B built --log-level=WARNING -DPython_EXECUTABLE="$python" \
  -Dpybind11_ROOT="$environment" -Ddlpack_ROOT="$environment"
cmake --build built
built/dlpack_layout || fail "a tensor did not come back through the real DLPack structs"

PYTHONPATH=$scratch/installed:$scratch/built "$python" -m pytest --quiet -p no:cacheprovider "$root/tests/python" "${@:2}"

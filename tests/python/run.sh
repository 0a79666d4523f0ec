#!/usr/bin/env bash
# Tests an installed inlay inside Python, with NumPy and PyTorch, and holds its DLPack structs to the real header.
# usage: run.sh PREFIX [PYTEST_ARGUMENT...]
# The packages come from conda-forge into build/python-env, or into $INLAY_PYTHON_ENV, unless that folder has a Python.
prefix=$(realpath -e "${1:?usage: run.sh PREFIX [PYTEST_ARGUMENT...]}") || exit
environment=${INLAY_PYTHON_ENV:+$(realpath -m "$INLAY_PYTHON_ENV")}
# shellcheck source=../shell.sh
source "$(dirname "$0")/../shell.sh"
environment=${environment:-$root/build/python-env}
python=$environment/bin/python

if [[ ! -x $python ]]; then
  skip_without micromamba
  # The generic build of PyTorch spares the download of MKL.
  micromamba create --quiet --yes --prefix "$environment" --override-channels -c conda-forge python=3.12 pip \
    'numpy>=2.4' 'pytorch>=2.9=cpu_generic*' 'pybind11>=3' scikit-build-core 'dlpack>=1.3,<2' pytest threadpoolctl
fi
export CMAKE_PREFIX_PATH=$prefix PYTHONDONTWRITEBYTECODE=1

cp -r "$root/examples/python" example
"$python" -m pip install --quiet --root-user-action ignore --no-build-isolation --no-deps --no-index --target installed ./example

cmake -S "$root/tests/python" -B built --log-level=WARNING -DPython_EXECUTABLE="$python" \
  -Dpybind11_ROOT="$environment" -Ddlpack_ROOT="$environment"
cmake --build built
built/dlpack_layout || fail "a tensor did not come back through the real DLPack structs"

PYTHONPATH=$scratch/installed:$scratch/built "$python" -m pytest --quiet -p no:cacheprovider "$root/tests/python" "${@:2}"

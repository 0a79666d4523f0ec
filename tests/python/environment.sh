#!/usr/bin/env bash
# Sets $python to one with conda-forge's NumPy, PyTorch and the other libraries that the tests use.
# They go into build/python-env, or into $INLAY_PYTHON_ENV, unless that folder has a Python.
environment=${INLAY_PYTHON_ENV:+$(realpath -m "$INLAY_PYTHON_ENV")}
# shellcheck source=../shell.sh
source "$(dirname "${BASH_SOURCE[0]}")/../shell.sh"
environment=${environment:-$root/build/python-env}
python=$environment/bin/python
export PYTHONDONTWRITEBYTECODE=1

if [[ ! -x $python ]]; then
  skip_without micromamba
  # The generic build of PyTorch spares the download of MKL.
  micromamba create --quiet --yes --prefix "$environment" --override-channels -c conda-forge python=3.12 pip \
    'numpy>=2.4' 'pytorch>=2.9=cpu_generic*' 'pybind11>=3' scikit-build-core 'dlpack>=1.3,<2' pytest threadpoolctl \
    'scipy>=1.17' 'scikit-learn>=1.9' einops
fi

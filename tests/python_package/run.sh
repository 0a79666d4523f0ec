#!/usr/bin/env bash
# Makes the wheel, and tests it: alone in a clean environment, and then beside conda-forge's NumPy, PyTorch and SciPy.
# usage: run.sh [-DOPTION...]
# shellcheck source=../python/environment.sh
source "$(dirname "$0")/../python/environment.sh"

PYTHON=$python "$root/setup" wheel "$@"
wheel=$(echo "$root"/build/wheel/*.whl)

"$python" -m venv --without-pip bare
"$python" -m pip --python bare/bin/python install --quiet --no-index "$wheel"
env --ignore-environment bare/bin/python "$root/tests/python_package/bare.py"

"$python" -m pip install --quiet --root-user-action ignore --no-index --target installed "$wheel"
PYTHONPATH=$scratch/installed "$python" -m pytest --quiet -p no:cacheprovider "$root/tests/python_package"

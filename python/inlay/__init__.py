"""Arrays with autograd, in which masked assignment is fast and differentiable.

This namespace follows the Array API standard, version 2025.12. It also has every other op of the C++ library, and
where NumPy has a function of the same name, that name has NumPy's meaning.
"""

# ruff: noqa: F403
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _core, _methods  # noqa: F401
from . import fft as fft
from . import linalg as linalg
from . import nn as nn
from . import special as special
from ._core import Device as Device
from ._core import DType as DType
from ._core import IndexingError as IndexingError
from ._core import Tensor as Tensor
from ._core import build_info as build_info
from ._core import cuda_available as cuda_available
from ._core import cuda_device_count as cuda_device_count
from ._core import empty_cache as empty_cache
from ._core import is_grad_enabled as is_grad_enabled
from ._core import manual_seed as manual_seed
from ._core import num_threads as num_threads
from ._core import set_num_threads as set_num_threads
from ._core import synchronize as synchronize
from ._core.ops import *
from ._creation import *
from ._devices import *
from ._dtypes import *
from ._elementwise import *
from ._files import *
from ._gradients import *
from ._manipulation import *
from ._numpy_names import *
from ._products import *
from ._reductions import *
from ._sorting import *

__version__ = _core.version
__array_api_version__ = "2025.12"
newaxis = None

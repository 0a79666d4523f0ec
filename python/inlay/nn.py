"""Convolution, pooling, norms, attention, activations and losses, as in torch.nn.functional."""

from ._core.nn import *  # noqa: F403
from ._core.ops import cross_entropy as cross_entropy
from ._core.ops import dropout as dropout
from ._core.ops import gelu as gelu
from ._core.ops import layer_norm as layer_norm
from ._core.ops import linear as linear
from ._core.ops import log_softmax as log_softmax
from ._core.ops import relu as relu
from ._core.ops import sigmoid as sigmoid
from ._core.ops import softmax as softmax
from ._core.ops import tanh as tanh

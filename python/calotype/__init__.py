"""Image folders to tensors, and fast kernels on arrays.

Every kernel takes NumPy arrays, torch tensors, anything with DLPack, and lists. Its result is of
the first operand's kind, and on its device. A size is (width, height).
"""

from numpy import bool_ as bool  # noqa: F401
from numpy import (
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from calotype import transforms
from calotype._core import (
    Tensor,
    __version__,
    average,
    cuda_available,
    gather,
    opencl_available,
    release_cached_memory,
    set_gpu,
    set_threads,
    square,
    synchronize,
    threads,
)
from calotype.batches import Batches
from calotype.comparing import Comparison, compare
from calotype.compiling import Pipeline
from calotype.compiling import compile as compile
from calotype.dataset import Dataset
from calotype.errors import BadDataError, CalotypeWarning, TooLargeError
from calotype.factories import (
    arange,
    as_tensor,
    empty,
    empty_like,
    from_dlpack,
    from_numpy,
    full,
    full_like,
    ones,
    ones_like,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    tensor,
    zeros,
    zeros_like,
)
from calotype.images import blob, decode, load, load_batch, resize
from calotype.loader import Loader
from calotype.preparing import prep
from calotype.recording import native
from calotype.recording import open as open
from calotype.sources import Images

# Without `bool`, `compile` and `open`, which would hide the built-in ones.
__all__ = [
    "BadDataError",
    "Batches",
    "CalotypeWarning",
    "Comparison",
    "Dataset",
    "Images",
    "Loader",
    "Pipeline",
    "Tensor",
    "TooLargeError",
    "__version__",
    "arange",
    "as_tensor",
    "average",
    "blob",
    "compare",
    "cuda_available",
    "decode",
    "empty",
    "empty_like",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "from_numpy",
    "full",
    "full_like",
    "gather",
    "int8",
    "int16",
    "int32",
    "int64",
    "load",
    "load_batch",
    "native",
    "ones",
    "ones_like",
    "opencl_available",
    "prep",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "release_cached_memory",
    "resize",
    "set_gpu",
    "set_threads",
    "square",
    "synchronize",
    "tensor",
    "threads",
    "transforms",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "zeros",
    "zeros_like",
]

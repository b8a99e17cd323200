"""The stand-in's arrays. Like CuPy's, they are not NumPy's, belong to one GPU and refuse host operands.

They are stricter than CuPy's in three ways: an index may not be a host array, an index out of range does not
wrap around, and another GPU's array is refused even where peer access would allow it.
"""

import operator
from types import SimpleNamespace

import numpy as np

UFUNCS = """absolute add bitwise_and bitwise_or bitwise_xor divide equal exp floor_divide greater
    greater_equal invert left_shift less less_equal log logical_and logical_not logical_or maximum minimum
    multiply negative not_equal power remainder right_shift sqrt subtract"""
FUNCTIONS = """all any ascontiguousarray bincount broadcast_to concatenate copyto count_nonzero cumsum diff
    empty_like flatnonzero max mean min nonzero repeat roll shape stack sum take tile where zeros_like"""
METHODS = """all any argmax argmin astype clip copy cumsum fill max mean min nonzero prod ravel repeat reshape
    squeeze std sum swapaxes take transpose var view"""
OPERATORS = "add and floordiv lshift matmul mod mul or pow rshift sub truediv xor"
NUMPY_ONLY_OPTIONS = {"initial", "where", "mode", "casting", "subok", "like"}
CUDA_DLPACK_DEVICE = 2
MAX_BINS = 2**20


class ndarray:
    __slots__ = ("_gpu", "_values")
    __hash__ = None

    def __init__(self, values, gpu):
        if values.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {values.dtype}")
        self._values, self._gpu = values, gpu
        gpu.allocate(owner(values))

    @property
    def device(self):
        return self._gpu.machine.cupy.cuda.Device(self._gpu.number)

    @property
    def data(self):
        self._gpu.check_current()
        assert self._values.flags.c_contiguous, "a kernel would misread an array that is not contiguous"
        return SimpleNamespace(ptr=self._values.ctypes.data)

    @property
    def __cuda_array_interface__(self):
        return self._values.__array_interface__

    @property
    def T(self):
        return self.transpose()

    def get(self):
        self._gpu.download(self.nbytes)
        return self._values.copy()

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method != "__call__" or ufunc.__name__ not in [*UFUNCS.split(), "matmul"]:
            return NotImplemented
        return compute(ufunc, *inputs, **options)

    def __array_function__(self, function, types, args, options):
        if function.__name__ not in FUNCTIONS.split():
            return NotImplemented
        return compute(function, *args, **options)

    def __dlpack__(self, **options):
        return SimpleNamespace(array=self)

    def __dlpack_device__(self):
        return CUDA_DLPACK_DEVICE, self._gpu.number

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index):
        index = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, ndarray) and part.dtype == bool for part in index):
            self._gpu.download(8)  # the size of the result
        if not any(part is ... for part in index):
            index = (*index, ...)  # so that one entry is a view too
        return compute(operator.getitem, self, index)

    def __repr__(self):
        return repr(self.get())


def owner(values):
    """The NumPy array that holds the memory of `values`."""
    return values.base if isinstance(values.base, np.ndarray) else values


def compute(function, *args, **options):
    """Apply NumPy's `function` to device arrays. Unless it only makes a view, that needs their GPU."""
    if unknown := NUMPY_ONLY_OPTIONS & options.keys():
        raise TypeError(f"Wrong arguments {unknown}")
    assert options.get("minlength", 0) <= MAX_BINS, "bincount overflows in CuPy before 14.2"
    operands = []
    args, values = _unwrap((args, tuple(options.values())), operands)
    if not operands:
        raise TypeError(f"{function.__name__} needs an array on the device")
    result = function(*args, **dict(zip(options, values, strict=True)))
    is_view = isinstance(result, np.ndarray) and owner(result) is owner(operands[0]._values)
    in_place = "out" in options or function.__name__.startswith("__i")
    if (in_place or not is_view) and function is not np.shape:
        for operand in operands:
            operand._gpu.check_current()
        operands[0]._gpu.operate()
        if isinstance(result, np.ndarray) and not is_view and function.__name__ != "astype":
            result = np.asarray(result, order="C")  # as CuPy lays out a new array
    return _wrap(result, operands)


def _unwrap(value, operands):
    """`value` with NumPy arrays in place of the device arrays, which are added to `operands`."""
    if isinstance(value, tuple | list):
        return type(value)(_unwrap(part, operands) for part in value)
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, ndarray):
        operands.append(value)
        return value._values
    return value


def _wrap(value, operands):
    if isinstance(value, tuple):
        return tuple(_wrap(part, operands) for part in value)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    same = [operand for operand in operands if operand._values is value]
    return same[0] if same else ndarray(np.asarray(value), operands[0]._gpu)


def _method(name):
    return lambda self, *args, **options: compute(getattr(np.ndarray, name), self, *args, **options)


def _on_host(name):
    return lambda self, *args: getattr(self.get(), name)(*args)


for _name in "dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides":
    setattr(ndarray, _name, property(operator.attrgetter(f"_values.{_name}")))
for _name in "item", "tobytes", "tolist", "__bool__", "__float__", "__int__":
    setattr(ndarray, _name, _on_host(_name))
for _name in (
    *METHODS.split(),
    *(f"__{side}{name}__" for name in OPERATORS.split() for side in ("", "r", "i")),
    *(f"__{name}__" for name in ("abs", "eq", "ge", "gt", "invert", "le", "lt", "ne", "neg", "setitem")),
):
    setattr(ndarray, _name, _method(_name))

"""A numba type for eight floats that move together, one to a SIMD lane.

A recursion over time cannot be vectorised along time, but eight series can take each step at once.
With this type a kernel reads as the scalar formula. LLVM maps it to whatever vector width the
processor has. Lanes never mix, so a series' result does not depend on its neighbours.

`lanes(array)` views a C-ordered array whose last axis is `WIDTH`; indexing the view with the other
axes gives `Lanes`. Arithmetic works between `Lanes` and plain numbers, and comparisons give a mask
for `where`.
"""

import operator
from collections.abc import Callable
from itertools import accumulate, pairwise, product
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8

Lanes = Any  # what the compiler knows as _LanesType
LaneView = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        self.vector = ir.VectorType(element, WIDTH)
        super().__init__(name)


class _ViewType(types.Type):
    def __init__(self, array: types.Array) -> None:
        self.array = array
        super().__init__(f"LaneView({array})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


@register_model(_ViewType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: _ViewType) -> None:
        super().__init__(manager, kind, [("array", kind.array)])


_FLOATS = _LanesType("Lanes", ir.DoubleType())
_MASK = _LanesType("LaneMask", ir.IntType(1))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Copy a plain number to every lane."""
    if isinstance(kind, _LanesType):
        return value
    number = context.cast(builder, value, kind, types.float64)
    one = builder.insert_element(_VECTOR(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, WIDTH)(None))


def lanes(array: Any) -> LaneView:
    """View an array as `Lanes`. Like the three functions below, it exists only inside kernels."""
    raise NotImplementedError


def spread(number: float) -> Lanes:
    """The same number in every lane."""
    raise NotImplementedError


def where(mask: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    """`chosen` in the lanes of `mask`, and `other` in the rest."""
    raise NotImplementedError


def root(value: Lanes) -> Lanes:
    """The square root of each lane."""
    raise NotImplementedError


def _declare(function: Any, typer: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: typer)


def _emit(function: Any, instruction: Callable[..., Any], arity: int) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return instruction(builder, *(_widen(context, builder, *pair) for pair in pairs))

    for kinds in product((_LanesType, types.Number), repeat=arity):
        if _LanesType in kinds or function is spread:
            lower_builtin(function, *kinds)(generate)


def _binary(symbol: Any, operand: Any, result: Any, instruction: Callable[..., Any]) -> None:
    _declare(symbol, lambda left, right: result if operand in (left, right) else None)
    _emit(symbol, instruction, 2)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        full_name = f"llvm.{name}.v{WIDTH}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, full_name), [value]
        )

    return call


for _name, _op in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), _FLOATS, _FLOATS, _arithmetic(_op))
    _binary(getattr(operator, f"i{_name}"), _FLOATS, _FLOATS, _arithmetic(_op))
for _name, _op in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary(getattr(operator, _name), _FLOATS, _MASK, _comparison(_op))
_binary(operator.and_, _MASK, _MASK, lambda builder, a, b: builder.and_(a, b))
_binary(operator.or_, _MASK, _MASK, lambda builder, a, b: builder.or_(a, b))
for _function, _instruction in (
    (operator.neg, lambda builder, a: builder.fneg(a)),
    (abs, _llvm("fabs")),
    (root, _llvm("sqrt")),
):
    _declare(_function, lambda value: _FLOATS if value == _FLOATS else None)
    _emit(_function, _instruction, 1)
_declare(spread, lambda number: _FLOATS)
_emit(spread, lambda builder, value: value, 1)
_declare(where, lambda mask, chosen, other: _FLOATS if mask == _MASK else None)
_emit(where, lambda builder, mask, chosen, other: builder.select(mask, chosen, other), 3)

_declare(lanes, lambda array: _ViewType(array) if array.layout == "C" else None)
_declare(operator.getitem, lambda view, index: _FLOATS if isinstance(view, _ViewType) else None)
_declare(
    operator.setitem,
    lambda view, index, value: types.none if isinstance(view, _ViewType) else None,
)


@lower_builtin(lanes, types.Array)
def _view(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view = cgutils.create_struct_proxy(signature.return_type)(context, builder)
    view.array = values[0]
    context.nrt.incref(builder, signature.args[0], values[0])
    return view._getvalue()


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind.array)(context, builder, builder.extract_value(values[0], 0))
    if isinstance(index_kind, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True)
    else:
        parts = zip([values[1]], [index_kind], strict=True)
    first, *rest = (context.cast(builder, *part, types.intp) for part in parts)
    for index, size in zip(rest, cgutils.unpack_tuple(builder, array.shape)[1:], strict=False):
        first = builder.add(builder.mul(first, size), index)
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [first])


@lower_builtin(operator.getitem, _ViewType, types.Any)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8)


@lower_builtin(operator.setitem, _ViewType, types.Any, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _widen(context, builder, values[2], signature.args[2])
    builder.store(value, _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def scratch(*shapes: tuple[int, ...]) -> list[Any]:
    """Zeros of each shape by `WIDTH` that start on a cache line, so that no load straddles two."""
    edges = [0, *accumulate(map(prod, shapes))]
    memory = np.zeros((edges[-1] + 1) * WIDTH)
    skip = -(memory.ctypes.data // memory.itemsize) % WIDTH
    rows = memory[skip : skip + edges[-1] * WIDTH].reshape(-1, WIDTH)
    return [
        rows[a:b].reshape(*shape, WIDTH)
        for shape, (a, b) in zip(shapes, pairwise(edges), strict=True)
    ]

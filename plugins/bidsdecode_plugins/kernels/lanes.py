"""Eight numbers that a kernel treats as one, so that each instruction serves eight small problems.

Numba vectorises long loops only, and the loops of a small factorisation are short. Here the type is
a vector to begin with, which LLVM maps on to whatever registers the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numba.np.arrayobj import make_array, populate_array

LANES = 8
# Kernels call an intrinsic without its first argument, which its annotations cannot say.
intrinsic: Any = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(f"Lanes({number})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, known: Any, lanes: _Lanes) -> None:
        number = known.lookup(lanes.number).get_value_type()
        super().__init__(known, lanes, ir.VectorType(number, LANES))


@intrinsic
def as_lanes(_: Any, array: Any) -> Any:
    """A view of a C-ordered array without its last axis, which must have ``LANES`` numbers."""
    if array.layout != "C":
        return None
    result = types.Array(_Lanes(array.dtype), array.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source = make_array(array)(context, builder, arguments[0])
        view = make_array(result)(context, builder)
        shape, strides = (
            cgutils.unpack_tuple(builder, part)[:-1] for part in (source.shape, source.strides)
        )
        data = builder.bitcast(source.data, view.data.type)
        populate_array(view, data, shape, strides, strides[-1], source.meminfo)
        context.nrt.incref(builder, array, arguments[0])
        return view._getvalue()

    return result(array), emit


@intrinsic
def alike(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _Lanes(number)(number), emit


@intrinsic
def inverse_root(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        name = f"llvm.sqrt.v{LANES}f{lanes.number.bitwidth}"
        root = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), name
        )
        return builder.fdiv(vector([1.0] * LANES), builder.call(root, arguments))

    return lanes(lanes), emit


@intrinsic
def where_above(_: Any, lanes: Any, limit: Any, value: Any) -> Any:
    """``value`` in the lanes that are above their limit, and 0 in the others."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", *arguments[:2])
        return builder.select(above, arguments[2], arguments[2].type([0.0] * LANES))

    return lanes(lanes, lanes, lanes), emit


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, both: getattr(builder, instruction)(*both)

    def choose(a: Any, b: Any) -> Any:
        def compute(a: Any, b: Any) -> Any:
            return apply(a, b)

        return compute if isinstance(a, _Lanes) and a == b else None

    for one in operators:
        overload(one)(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)

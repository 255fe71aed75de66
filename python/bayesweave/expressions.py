"""Handles, and the expressions that they combine into. The trees themselves live in the core."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, ParamSpec, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.errors import ModelError
from bayesweave.evidence import Label

Terms: TypeAlias = _core.Expression | NDArray[np.object_]
"""One scalar expression of the core's, or an array of them."""


_Scalar = _core.Expression
_DOUBLE = np.dtype(np.float64)
_Operands = ParamSpec("_Operands")


class NotAddedYet(ModelError):
    """The kind of a variable is needed before the variable has been added."""

    handle: Handle


def deferring(function: Callable[_Operands, Expression]) -> Callable[_Operands, Expression]:
    """Puts an operation off while one of its operands is a variable that is still to be added."""

    @functools.wraps(function)
    def operation(*operands: _Operands.args, **options: _Operands.kwargs) -> Expression:
        try:
            return function(*operands, **options)
        except NotAddedYet as error:
            # The caller may go on to change an array in place.
            kept: list[Any] = [
                np.copy(each) if isinstance(each, np.ndarray) else each for each in operands
            ]
            return Deferred(functools.partial(function, *kept, **options), error.handle)

    return operation


def _operator(
    function: Callable[..., _core.Expression], *, reflected: bool = False
) -> Callable[..., Expression]:
    def operator(self: Expression, other: Any) -> Expression:
        # Scalars are most of a large model, so they skip the broadcasting.
        mine: Any = self._built if self._built is not None else self._first_use()
        theirs: Any = other._built if isinstance(other, Expression) else other
        if type(mine) is _Scalar and is_scalar_operand(theirs):
            return Expression(function(theirs, mine) if reflected else function(mine, theirs))
        return _apply(function, other, self) if reflected else _apply(function, self, other)

    return operator


def is_scalar_operand(value: Any) -> bool:
    """Whether the core's operations take the value as it is."""
    kind = type(value)
    return kind is _Scalar or kind is float or (kind is int and -(2**53) < value < 2**53)


class Expression:
    """A scalar, vector or matrix function of variables. It broadcasts as a NumPy array does."""

    __slots__ = ("_built",)
    __hash__ = object.__hash__

    def __init__(self, terms: Terms) -> None:
        self._built: Terms | None = terms

    def _terms(self) -> Terms:
        assert self._built is not None
        return self._built

    def _first_use(self) -> Terms | None:
        try:
            return self._terms()
        except NotAddedYet:
            return None

    @property
    def shape(self) -> tuple[int, ...]:
        terms = self._terms()
        return terms.shape if isinstance(terms, np.ndarray) else ()

    __add__, __radd__ = _operator(_core.add), _operator(_core.add, reflected=True)
    __sub__, __rsub__ = _operator(_core.subtract), _operator(_core.subtract, reflected=True)
    __mul__, __rmul__ = _operator(_core.multiply), _operator(_core.multiply, reflected=True)
    __truediv__, __rtruediv__ = _operator(_core.divide), _operator(_core.divide, reflected=True)
    __pow__, __rpow__ = _operator(_core.power), _operator(_core.power, reflected=True)
    __and__ = __rand__ = _operator(_core.logical_and)
    __or__ = __ror__ = _operator(_core.logical_or)
    __lt__, __le__ = _operator(_core.less), _operator(_core.less_equal)
    __gt__, __ge__ = _operator(_core.greater), _operator(_core.greater_equal)

    def __neg__(self) -> Expression:
        return _apply(_core.negative, self)

    def __abs__(self) -> Expression:
        return _apply(_core.absolute, self)

    def __invert__(self) -> Expression:
        return _apply(_core.logical_not, self)

    def __pos__(self) -> Expression:
        return self

    def __eq__(self, other: object) -> Expression:  # type: ignore[override]
        return _equal(self, other)

    def __ne__(self, other: object) -> Expression:  # type: ignore[override]
        return ~_equal(self, other)

    def __matmul__(self, other: Any) -> Expression:
        return _matmul(self, other)

    def __rmatmul__(self, other: Any) -> Expression:
        return _matmul(other, self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"{self!r} is a scalar")
        return self.shape[0]

    def __iter__(self) -> Iterator[Expression]:
        return (self[index] for index in range(len(self)))

    @deferring
    def __getitem__(self, index: Any) -> Expression:
        terms = np.asarray(self._terms())
        try:
            return Expression(terms[index])
        except (IndexError, OverflowError, ValueError) as error:
            raise ModelError(f"{self!r} cannot be indexed so: {error}") from None

    def __bool__(self) -> NoReturn:
        raise ModelError(
            f"{self!r} has no truth value until it is sampled; write (a < x) & (x < b) for a chain "
            "of comparisons, and bw.where, bw.maximum or bw.minimum for a choice"
        )

    def __repr__(self) -> str:
        return f"<expression of shape {self.shape}>" if self.shape else "<expression>"

    @deferring
    def sum(self) -> Expression:
        """Of all components."""
        terms = np.ravel(np.asarray(self._terms()))
        return np.ones(terms.size) @ Expression(terms)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = _UFUNC_SYNONYMS.get(ufunc.__name__, ufunc.__name__)
        if method != "__call__" or options:
            return NotImplemented
        if name in _COMPOSITE_UFUNCS:
            return _COMPOSITE_UFUNCS[name](*inputs)
        if name in _CORE_UFUNCS:
            return _apply(getattr(_core, name), *inputs)
        raise ModelError(f"numpy.{name} cannot be used in an expression")

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _ARRAY_FUNCTIONS and not options:
            return _ARRAY_FUNCTIONS[function](*args)
        raise ModelError(f"numpy.{function.__name__} cannot be used so in an expression")


class Handle(Expression):
    """A variable of a network."""

    __slots__ = ("_handle", "name")

    def __init__(self, handle: _core.Handle, name: str) -> None:
        self._built = None
        self._handle = handle
        self.name = name

    @property
    def states(self) -> tuple[Label, ...]:
        """Empty for a continuous variable."""
        return tuple(self._handle.states)  # type: ignore[arg-type]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._handle.dimension,) if self._handle.dimension else ()

    def _terms(self) -> Terms:
        if self._built is None:
            parts = self._handle.components()
            self._built = np.array(parts, dtype=object) if self._handle.dimension else parts[0]
        return self._built

    def __repr__(self) -> str:
        return f"<variable {self.name!r}>"


class Deferred(Expression):
    """An operation that waits for a variable to be added."""

    __slots__ = ("_awaited", "_operation")

    def __init__(self, operation: functools.partial[Expression], awaited: Handle) -> None:
        self._built = None
        self._operation = operation
        self._awaited = awaited

    def _terms(self) -> Terms:
        # Operands go first, from a stack: a long sum is too deep for recursion.
        stack = [self]
        while self._built is None:
            top = stack[-1]
            _ = top._awaited.shape
            operands = top._operation.args
            if waiting := [x for x in operands if isinstance(x, Deferred) and x._built is None]:
                stack.append(waiting[0])
            else:
                stack.pop()._built = top._operation()._terms()
        return self._built

    def __repr__(self) -> str:
        return f"<expression of {self._awaited.name}>"


def to_numbers(value: Any) -> NDArray[np.float64] | None:
    """The value as an array of floats, or None if there are expressions in it."""
    if isinstance(value, Expression):
        return None
    try:
        array = np.asarray(value)
    except ValueError:
        raise ModelError("the rows of an array have different lengths") from None
    if array.dtype is _DOUBLE and (array is value or type(value) is list):
        return array
    if array.dtype.kind in "biuf":
        if array is not value and hasattr(value, "filled"):  # What a mask hides is not data.
            return np.asarray(value.astype(np.float64).filled(np.nan))
        return array.astype(np.float64, copy=False)
    if array.dtype == object and any(isinstance(entry, Expression) for entry in array.flat):
        return None
    if array.dtype == object and all(hasattr(entry, "__float__") for entry in array.flat):
        with contextlib.suppress(OverflowError, TypeError, ValueError):
            return array.astype(np.float64)
    raise ModelError(f"{value!r:.80} is not a number or an expression")


def to_terms(value: Any) -> Terms:
    """The core's form of a number, an expression, or an array-like of both."""
    if isinstance(value, Expression):
        return value._terms()
    if isinstance(value, float) or (type(value) is int and is_scalar_operand(value)):
        return _Scalar(value)
    numbers = to_numbers(value)
    terms: Terms
    if numbers is None:
        terms = np.frompyfunc(_entry_term, 1, 1)(np.asarray(value))
    else:
        with np.errstate(invalid="ignore"):
            terms = np.frompyfunc(_core.Expression, 1, 1)(numbers)
    return terms


def _entry_term(entry: Any) -> Terms:
    if isinstance(terms := to_terms(entry), np.ndarray):
        raise ModelError("the rows of an array have different lengths")
    return terms


def from_terms(terms: list[_core.Expression], shape: tuple[int, ...]) -> Any:
    """Numbers if every term is constant, else an expression."""
    constants = [term.constant() for term in terms]
    if None in constants:
        return Expression(np.array(terms, dtype=object).reshape(shape) if shape else terms[0])
    return np.reshape(np.array(constants), shape) if shape else constants[0]


@deferring
def _apply(function: Callable[..., _core.Expression], *operands: Any) -> Expression:
    terms = [to_terms(operand) for operand in operands]
    if np.ndarray not in map(type, terms):
        return Expression(function(*terms))
    shapes = [np.shape(np.asarray(term)) for term in terms]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise ModelError(f"the shapes {shapes} of {operands!r:.200} do not match") from None
    with np.errstate(all="ignore"):
        return Expression(np.frompyfunc(function, len(terms), 1)(*terms))


@deferring
def _equal(left: Any, right: Any) -> Expression:
    for one, other in (left, right), (right, left):
        if isinstance(one, Handle) and one.states:
            if isinstance(other, Handle) and other.states:
                return Expression(one._handle.same_state(other._handle))
            if not isinstance(other, Expression | list | tuple) and np.ndim(other) == 0:
                return Expression(one._handle.is_in(other))
    return _apply(_core.equal, left, right)


@deferring
def _matmul(left: Any, right: Any) -> Expression:
    matrix = to_numbers(left)
    if matrix is None and (numbers := to_numbers(right)) is not None:
        product = _matmul(numbers.T, Expression(np.asarray(to_terms(left)).T))._terms()
        return Expression(product.T if isinstance(product, np.ndarray) else product)
    rows = np.asarray(to_terms(left)) if matrix is None else matrix
    columns = np.asarray(to_terms(right))
    if not (0 < rows.ndim <= 2 and 0 < columns.ndim <= 2 and rows.shape[-1] == len(columns) > 0):
        raise ModelError(
            f"@ cannot multiply shapes {rows.shape} and {columns.shape} ({right!r:.80})"
        )
    products = [
        _core.affine(matrix, column.tolist())
        if matrix is not None
        else [(Expression(row) * Expression(column)).sum()._terms() for row in np.atleast_2d(rows)]
        for column in np.atleast_2d(columns.T)
    ]
    terms = np.array(products, dtype=object).T.reshape(rows.shape[:-1] + columns.shape[1:])
    return Expression(terms[()])


def _function(
    core: Callable[..., _core.Expression], numpy: Callable[..., Any]
) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        if all(to_numbers(operand) is not None for operand in operands):
            return numpy(*operands)
        return _apply(core, *operands)

    function.__name__ = function.__qualname__ = numpy.__name__
    function.__doc__ = f"`numpy.{numpy.__name__}`, for expressions as well as numbers."
    return function


exp = _function(_core.exp, np.exp)
log = _function(_core.log, np.log)
sqrt = _function(_core.sqrt, np.sqrt)
abs = _function(_core.absolute, np.absolute)
sin = _function(_core.sin, np.sin)
cos = _function(_core.cos, np.cos)
tanh = _function(_core.tanh, np.tanh)
arctan2 = _function(_core.arctan2, np.arctan2)
minimum = _function(_core.minimum, np.minimum)
maximum = _function(_core.maximum, np.maximum)
where = _function(_core.where, np.where)

_CORE_UFUNCS = {name for name in dir(_core) if isinstance(vars(np).get(name), np.ufunc)}
_UFUNC_SYNONYMS = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
    "fabs": "absolute",
}
_COMPOSITE_UFUNCS: dict[str, Callable[..., Any]] = {
    "equal": _equal,
    "not_equal": lambda left, right: ~_equal(left, right),
    "matmul": _matmul,
    "square": lambda x: x * x,
}
_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: where,
    np.dot: _matmul,
    np.sum: Expression.sum,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: len(x.shape),
    np.clip: lambda x, low, high: minimum(maximum(x, low), high),
}

"""Random calls of the array functions, which NumPy, JAX and Tritonia can each run."""

import numpy as np

import tritonia as tt

DTYPES = (np.float64, np.float32, np.int64, np.bool_)
SPECIAL = (0.0, 1.0, -1.0, 0.5, 2.0, np.nan, np.inf, -np.inf)


def ours(operands):
    return [tt.asarray(it) if isinstance(it, np.ndarray) else it for it in operands]


def assert_same(found, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
        return
    expected = np.asarray(expected)
    assert isinstance(found, tt.Array)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        tolerance = 100 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(found, expected)


class Draw:
    """Shapes, arrays, axes and indices from a seed.

    If `smooth`, arrays are float64 with neither special values nor empty axes, for derivatives.
    """

    def __init__(self, seed, smooth=False):
        self.rng = np.random.default_rng(seed)
        self.smooth = smooth

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def pick(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def length(self):
        return 0 if not self.smooth and self.chance(0.06) else self.integer(1, 5)

    def shape(self, low=0, high=3):
        return tuple(self.length() for _ in range(self.integer(low, high)))

    def array(self, shape=None, dtypes=DTYPES, special=True):
        shape = self.shape() if shape is None else shape
        if self.smooth:
            return np.asarray(self.rng.normal(size=shape))
        dtype = self.pick(*dtypes)
        if dtype is np.bool_:
            return np.asarray(self.rng.random(shape) < 0.5)
        values = 3 * self.rng.normal(size=shape)
        if special and dtype is not np.int64 and self.chance(0.4):
            chosen = self.rng.choice(SPECIAL, shape)
            values = np.where(self.rng.random(shape) < 0.4, chosen, values)
        return np.asarray(values).astype(dtype)

    def numbers(self, shape=None, special=True):
        return self.array(shape, DTYPES[:3], special)

    def finite(self, shape=None):
        return self.array(shape, special=False)

    def broadcastable(self, shape):
        ending = shape[self.integer(0, len(shape)) :]
        return tuple(1 if self.chance(0.25) else length for length in ending)

    def operand(self, shape, dtypes=DTYPES):
        """An array that broadcasts to `shape`, or a Python number."""
        if self.chance(0.3):
            return self.pick(2, -3, 0, 0.5, -1.25, 2.0, 21)
        return self.array(self.broadcastable(shape), dtypes)

    def axis(self, rank):
        """Now and then, one that does not exist."""
        if not self.smooth and self.chance(0.05):
            return rank + 1
        return self.integer(-rank, max(rank - 1, 0))

    def axes(self, rank):
        if rank == 0 or self.chance(0.25):
            return None
        if self.chance():
            return self.axis(rank)
        return tuple(self.rng.permutation(rank)[: self.integer(0, rank)].tolist())

    def positions(self, length, shape):
        return self.rng.integers(-length, max(length, 1), shape)

    def slice(self, length):
        ends = [
            self.integer(-length - 2, length + 2) if self.chance(0.6) else None
            for _ in "ab"
        ]
        return slice(*ends, self.pick(None, None, 1, 2, 3, -1, -2))

    def index(self, shape):
        items, axis, joint = [], 0, self.shape(1, 2)
        while axis < len(shape) and self.chance(0.85):
            length, kind = shape[axis], self.integer(0, 9)
            taken = 1
            if kind < 2:
                item = self.integer(
                    -length, length - (self.smooth or self.chance(0.9)) * (length > 0)
                )
            elif kind < 5:
                item = self.slice(length)
            elif kind < 7 and length:
                item = self.positions(length, self.broadcastable(joint))
                item = (
                    item.tolist()
                    if item.size and not self.smooth and self.chance(0.3)
                    else item
                )
            elif kind == 7:
                taken = self.integer(1, len(shape) - axis)
                item = self.rng.random(shape[axis : axis + taken]) < 0.5
            elif kind == 8 and not any(it is ... for it in items):
                taken, item = 0, ...
                axis = self.integer(axis, len(shape))
            else:
                taken, item = (
                    0,
                    None if self.smooth else self.pick(None, None, None, True),
                )
            items.append(item)
            axis += taken
        if any(it is ... for it in items):
            items += [slice(None)] * (len(shape) - axis)
        return items[0] if len(items) == 1 else tuple(items)


# Each case maps a `Draw` to a function of a namespace and of arrays, and to those arrays.
CASES = {}


def case(names):
    """Adds the cases of these functions, from `draw(d, name)`, which gives their arguments.

    Those are a list of operands, then any further arguments, then maybe a dict of keywords.
    """

    def add(draw):
        for name in names.split():

            def make(d, name=name):
                operands, *rest = draw(d, name)
                options = rest.pop() if rest and isinstance(rest[-1], dict) else {}

                def call(xp, *operands):
                    function = xp
                    for part in name.split("."):
                        function = getattr(function, part)
                    if options.get("as_list"):
                        return function(list(operands), *rest)
                    return function(*operands, *rest, **options)

                return call, operands

            CASES[name] = make

    return add


@case("""sqrt exp exp2 expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh
    arcsinh arccosh arctanh deg2rad rad2deg square floor ceil trunc sinc cbrt""")
def _(d, name):
    return ([d.numbers()],)


@case("""negative positive abs sign isnan isinf isfinite logical_not invert nan_to_num ravel
    atleast_1d atleast_2d zeros_like ones_like""")
def _(d, name):
    return ([d.array()],)


@case("reciprocal")
def _(d, name):
    return ([d.array(dtypes=DTYPES[:2])],)


@case("""add subtract multiply divide maximum minimum equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor isclose""")
def _(d, name):
    x = d.array()
    return ([x, d.operand(x.shape)][:: d.pick(1, -1)],)


@case("""floor_divide remainder fmod power arctan2 hypot logaddexp copysign heaviside left_shift
    right_shift divmod""")
def _(d, name):
    x = d.numbers()
    return ([x, d.operand(x.shape, DTYPES[:3])][:: d.pick(1, -1)],)


@case("round")
def _(d, name):
    return [d.numbers()], d.integer(-1, 2)


@case("clip")
def _(d, name):
    x = d.numbers()
    return ([x, *(d.pick(None, d.operand(x.shape), d.operand(x.shape)) for _ in "ab")],)


@case("where")
def _(d, name):
    x = d.array()
    return ([d.rng.random(x.shape) < 0.5, x, d.operand(x.shape)],)


@case("sum prod mean max min all any count_nonzero nansum nanmean")
def _(d, name):
    x = d.array()
    return [x], {"axis": d.axes(x.ndim), "keepdims": d.chance()}


@case("ptp")
def _(d, name):
    x = d.numbers()
    return [x], d.axes(x.ndim)


@case("average")
def _(d, name):
    x = d.numbers((d.integer(1, 4), d.integer(1, 4), 2))
    axis, shape = d.pick(
        (None, x.shape), (1, x.shape), (-1, (2,)), ((2, 0), (2, len(x)))
    )
    return [x], axis, d.pick(None, 1 + d.rng.random(shape))


@case("gradient")
def _(d, name):
    x = d.numbers(d.shape(1, 2), special=False)
    order = {} if d.smooth else {"edge_order": d.integer(1, 2)}
    return [x], *d.pick((), (0.25,)), {"axis": d.pick(None, d.axis(x.ndim)), **order}


@case("var std")
def _(d, name):
    x = d.array()
    return [x], {
        "axis": d.axes(x.ndim),
        "keepdims": d.chance(),
        "ddof": d.integer(0, 1),
    }


@case("argmax argmin")
def _(d, name):
    x = d.array()
    return [x], {"axis": d.pick(None, d.axis(x.ndim)), "keepdims": d.chance()}


@case("cumsum cumprod")
def _(d, name):
    x = d.array()
    return [x], d.pick(None, d.axis(x.ndim))


@case("diff")
def _(d, name):
    x = d.array(d.shape(1))
    return (
        [x],
        d.integer(0, 3),
        d.axis(x.ndim),
        d.pick({}, {"prepend": np.float64(1.5)}),
    )


@case("trapezoid")
def _(d, name):
    y = d.numbers(d.shape(1))
    axis = d.integer(-y.ndim, y.ndim - 1)
    x = d.array(d.pick(y.shape, (y.shape[axis],)), (y.dtype.type,))
    return d.pick(([y, x], {"axis": axis}), ([y], {"dx": 0.25, "axis": axis}))


@case("interp")
def _(d, name):
    knots = np.sort(d.rng.normal(size=d.integer(1, 9)))
    operands = [d.array(dtypes=DTYPES[:1]), knots, d.rng.normal(size=knots.shape)]
    return operands, d.pick({}, {"left": -7.0, "right": 7.0})


@case("searchsorted")
def _(d, name):
    return [np.sort(d.numbers((d.integer(0, 9),))), d.numbers()], d.pick(
        "left", "right"
    )


@case("isin append kron outer")
def _(d, name):
    return ([d.finite(), d.finite()],)


@case("linalg.norm")
def _(d, name):
    x = d.numbers(d.shape(1))
    if x.ndim > 1 and x.size and d.chance():
        return [x], d.pick(None, "fro", 1, -1, np.inf, -np.inf), (-1, 0), d.chance()
    if d.chance(0.2):
        return ([x],)
    return (
        [x],
        d.pick(None, 0, 1, 2, 3, 1.5, np.inf, -np.inf),
        d.axis(x.ndim),
        d.chance(),
    )


@case("reshape")
def _(d, name):
    x = d.array()
    return [x], d.pick(-1, x.shape[::-1], (1, -1), (-1, 2), (*x.shape[1:], -1))


@case("squeeze flip")
def _(d, name):
    x = d.array()
    return [x], d.axes(x.ndim)


@case("expand_dims")
def _(d, name):
    x = d.array()
    return [x], d.pick(d.axis(x.ndim + 1), (0, -1), (x.ndim, 1))


@case("transpose")
def _(d, name):
    x = d.array()
    return [x], d.pick(None, tuple(d.rng.permutation(x.ndim).tolist()))


@case("swapaxes moveaxis")
def _(d, name):
    x = d.array(d.shape(1, 4))
    return [x], d.axis(x.ndim), d.axis(x.ndim)


@case("roll")
def _(d, name):
    x = d.array(d.shape(1))
    return [x], d.pick(d.integer(-9, 9), (1, -2)), d.pick(None, d.axis(x.ndim), (0, -1))


@case("broadcast_to")
def _(d, name):
    shape = d.shape()
    return [d.array(d.pick(d.broadcastable(shape), d.shape()))], shape


@case("broadcast_arrays")
def _(d, name):
    shape = d.shape()
    return ([d.array(d.broadcastable(shape)) for _ in range(3)],)


@case("meshgrid")
def _(d, name):
    return [d.array((d.length(),)) for _ in range(d.integer(1, 3))], {
        "indexing": d.pick("xy", "ij")
    }


@case("concatenate")
def _(d, name):
    shape = d.shape(1)
    parts = [d.array((*shape[:-1], d.length())) for _ in range(d.integer(1, 3))]
    return parts, d.pick(-1, -1, 0, None), {"as_list": True}


@case("stack hstack vstack column_stack")
def _(d, name):
    shape = d.shape()
    axis = [d.axis(len(shape) + 1)] if name == "stack" else []
    return [d.array(shape) for _ in range(d.integer(1, 3))], *axis, {"as_list": True}


@case("split array_split")
def _(d, name):
    x = d.array(d.shape(1))
    return [x], d.pick(1, 2, 3, [1], [1, 3, 9], [-2]), d.axis(x.ndim)


@case("tile")
def _(d, name):
    return [d.array()], d.pick(d.length(), d.shape(1))


@case("repeat")
def _(d, name):
    x = d.array(d.shape(1))
    counts = d.rng.integers(0, 4, x.shape[-1])
    return [x], *d.pick((d.length(), d.axis(x.ndim)), (2, None), (counts, -1))


@case("take")
def _(d, name):
    x = d.array((*d.shape(0, 2), d.integer(1, 4)))
    return [x, d.positions(x.shape[-1], d.shape(0, 2))], d.pick(
        -1, -1, None if x.size else -1
    )


@case("take_along_axis")
def _(d, name):
    x = d.array((d.integer(1, 4), *d.shape(0, 2)))
    others = [1 if d.chance(0.3) else 3 if n == 1 else n for n in x.shape[1:]]
    return [x, d.positions(len(x), (d.length(), *others))], 0


@case("pad")
def _(d, name):
    x = d.array(d.shape(1))
    pairs = [(d.integer(0, 7), d.integer(0, 3)) for _ in x.shape]
    mode = d.pick("constant", "edge", "reflect", "symmetric", "wrap")
    constants = d.pick({}, {"constant_values": 2}, {"constant_values": (1, -3)})
    return [x], d.pick(1, (2, 0), pairs), mode, constants if mode == "constant" else {}


@case("tril triu diag")
def _(d, name):
    return [d.array(d.shape(1, 3))], d.integer(-3, 3)


@case("diagonal trace")
def _(d, name):
    x = d.array(d.shape(2, 4))
    return [x], d.integer(-3, 3), d.axis(x.ndim), d.axis(x.ndim)


@case("matmul dot inner")
def _(d, name):
    batch, inner = d.shape(0, 2), d.length()
    left = d.pick((inner,), (*d.broadcastable(batch), d.length(), inner))
    right = d.pick(
        (inner,), (*d.broadcastable(batch), inner, d.pick(inner, d.length())), ()
    )
    return ([d.finite(left), d.finite(right)],)


@case("tensordot")
def _(d, name):
    shared = d.shape(0, 2)
    a, b = d.finite((d.length(), *shared)), d.finite((*shared, d.length()))
    return [a, b], d.pick(len(shared), ([0], [-1]), (-1, 0))


@case("cross")
def _(d, name):
    batch = d.shape(0, 2)
    return ([d.numbers((*d.broadcastable(batch), 3), special=False) for _ in "ab"],)


@case("linspace")
def _(d, name):
    shape = d.shape(0, 1)
    ends = [d.array(d.broadcastable(shape), DTYPES[:1], special=False) for _ in "ab"]
    return ends, d.length(), d.chance()


def _einsum(d):
    equation = d.pick(
        "ij,jk",
        "bij,bj->bi",
        "ii",
        "ii->i",
        "ij->ji",
        "i,j,k->kij",
        "ij,jk,kl->il",
        "...i,...i->...",
    )
    lengths = {letter: (d.length(),) for letter in "ijklb"} | {"_": d.shape(0, 2)}
    terms = equation.split("->")[0].replace("...", "_").split(",")
    dtypes = (d.pick(*DTYPES[:3]),)
    operands = [
        d.array(sum(map(lengths.get, term), ()), dtypes, False) for term in terms
    ]
    return lambda xp, *operands: xp.einsum(equation, *operands), operands


def _index(d):
    x = d.array(d.shape(0, 4))
    index = d.index(x.shape)
    return lambda xp, x: x[index], [x]


def _update(name, ufunc):
    def make(d):
        x = d.array(d.shape(1, 4))
        index = d.index(x.shape)
        try:
            shape = x[index].shape
        except IndexError:
            shape = ()

        def call(xp, x, value):
            if xp is not np:
                return getattr(x.at[index], name)(value)
            # `ufunc.at` on positions, since NumPy does not say which of two values for one wins.
            positions = np.arange(x.size).reshape(x.shape)[index]
            flat = x.flatten()
            for at, item in zip(
                np.ravel(positions), np.broadcast_to(value, shape).flat
            ):
                flat[at] = ufunc(flat[at], item)
            return flat.reshape(x.shape)

        return call, [x, d.array(d.broadcastable(shape), (x.dtype.type,))]

    return make


CASES |= {
    "einsum": _einsum,
    "index": _index,
    "at.set": _update("set", lambda old, new: new),
    "at.add": _update("add", np.add),
    "at.max": _update("max", np.maximum),
    "at.min": _update("min", np.minimum),
}

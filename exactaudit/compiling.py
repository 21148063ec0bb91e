"""Compiling hot loops with Numba. Importing this module is slow, so only compiled modules do.

With NUMBA_DISABLE_JIT=1 the same code runs as plain Python, for a debugger.
"""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba import config, njit, typeof, types
from numba.core import caching, event
from numba.extending import intrinsic, register_jitable

ZERO, ONE, FULL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


class _Notice(event.Listener):
    """Say once that a wait is a compilation. Loading from the cache raises no such event."""

    said = False

    def on_start(self, _event: event.Event) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("exactaudit").warning("Compiling for this machine. Later runs skip this step.")

    def on_end(self, _event: event.Event) -> None:
        pass


_NOTICE = _Notice()


def _compiled_in(function: Callable[..., Any]) -> str:
    """A hash of all the code that a function may hold: its own folder, and the helpers that every folder uses."""
    here = Path(__file__)
    paths = (here, here.with_name("bits.py"), *sorted(Path(function.__code__.co_filename).parent.glob("*.py")))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


class _SourceCache(caching.FunctionCache):
    """Numba's own cache watches only the file of the function, and would go on running the old code of its callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._impl.filename_base, _compiled_in(function))
        # Numba compares its version first, and unpickles the rest of the index only if that is equal. An old index may
        # name a type that has since been renamed, and so must be rejected at this first step.
        self._cache_file._version = self._cache_file._version, _compiled_in(function)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # with a full disk, the code is compiled again next time
            super().save_overload(signature, data)


def compiled(signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function as its module loads, or fetch it from the cache."""

    def decorate(function: Callable[..., Any]) -> Any:
        if config.DISABLE_JIT:
            return np.errstate(all="ignore")(function)  # as compiled code does, let words wrap around in silence
        dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher._cache = _SourceCache(function)
        except RuntimeError:
            logging.getLogger("exactaudit").warning("No folder can hold compiled code; set NUMBA_CACHE_DIR to one.")
        with event.install_listener("numba:compile", _NOTICE):
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return decorate


# For helpers that allocate nothing. They do without reference counts (`_nrt`), which would dominate their cost.
inlined = njit(_nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)
# The same for a helper that Python calls too. Python then runs it uncompiled.
also_inlined = register_jitable(
    _nrt=False, forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)


def like(*examples: Any) -> tuple[Any, ...]:
    """The signature of a function that takes arguments such as these."""
    return tuple(map(typeof, examples))


@inlined
def at(position: int) -> Any:
    """An index known not to be negative, which spares the test for Python's wrap-around."""
    return np.uint64(position)


@inlined
def bit_at(words: Any, position: int) -> Any:
    """1 if the bit set has this position, and otherwise 0."""
    return np.int64((words[at(position >> 6)] >> np.uint64(position & 63)) & ONE)


@inlined
def bit_of(position: int) -> Any:
    """The position's bit within its word, which is number `position >> 6`."""
    return ONE << np.uint64(position & 63)


@inlined
def random_below(state: Any, limit: int) -> int:
    """A random whole number from 0 to limit − 1, for a limit below 2³². `state` is a generator's one word."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


def instruction(in_python: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba intrinsic, which has no Python of its own. `in_python` does the same where nothing is compiled."""
    return lambda definition: in_python if config.DISABLE_JIT else intrinsic(definition)


@instruction(lambda word: int(word).bit_count())
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@instruction(lambda word: (int(word) & -int(word)).bit_length() - 1 if word else 64)
def lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), emit


@instruction(lambda word: int(word).bit_length() - 1)
def highest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        zeros = builder.ctlz(args[0], context.get_constant(types.boolean, False))
        return builder.sub(context.get_constant(types.int64, 63), zeros)

    return types.int64(types.uint64), emit

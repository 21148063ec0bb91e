"""Compiling hot loops with Numba. Importing this module is slow, so only compiled modules do."""

import logging
from collections.abc import Callable
from typing import Any

from numba import njit, types
from numba.core import event
from numba.extending import intrinsic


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


def compiled(signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function as its module loads, or fetch it from the cache."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:
            logging.getLogger("exactaudit").warning("No folder can hold compiled code; set NUMBA_CACHE_DIR to one.")
        with event.install_listener("numba:compile", _NOTICE):
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return decorate


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, args: builder.ctpop(args[0])

import math
from collections.abc import Callable
from time import perf_counter
from typing import Unpack

from . import _native
from ._errors import Error
from ._jobs import run
from ._options import TimeOptions
from ._report import Report


def time(
    fn: Callable[[], object],
    spec: str,
    *,
    synchronize: Callable[[], object] | None = None,
    seconds: float = 1.0,
    name: str | None = None,
    hot: bool = True,
    **options: Unpack[TimeOptions],
) -> Report:
    """Times `fn`, which does the work that `spec` describes, and places it on the roofline.

        time(lambda: a @ b, "matmul m=512 n=512 k=512")

    `fn` is called on this thread for about `seconds`. For work on a GPU, give a function that
    waits for it as `synchronize`, and name the GPU with `machine` or `device`. `hot` says that
    every call uses the same data, so that data which fits a cache is held to that cache's speed.
    """
    for keyword, function in {"fn": fn, "synchronize": synchronize or fn}.items():
        if not callable(function):
            raise Error(f"{keyword}: expected a function, not {type(function).__name__}")
    if not (isinstance(seconds, int | float) and 0 <= seconds < math.inf):
        raise Error(f"seconds: {seconds!r} is not a number of seconds")
    if synchronize and not any(map(options.get, ("machine", "device", "bandwidth"))):
        raise Error("synchronize needs machine or device, to say whose roofs apply")
    name = name or getattr(fn, "__name__", "<lambda>")
    keywords = {"OP": spec, "name": "Python" if name == "<lambda>" else name, "hot": hot, **options}
    run("time", keywords)  # Bad input is refused, and the roofs are measured, before the timing.

    def mean_seconds(calls: int) -> float:
        if synchronize:
            synchronize()
        start = perf_counter()
        for _ in range(calls):
            fn()
        if synchronize:
            synchronize()
        return (perf_counter() - start) / calls

    return run("time", keywords | {"samples": _native.sample_calls(mean_seconds, seconds)})

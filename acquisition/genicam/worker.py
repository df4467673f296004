"""The thread on which a producer is called."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from ...core import DdcassiError, DeviceError

T = TypeVar("T")


class Worker:
    """Runs calls in order on a thread of its own.

    So Ctrl-C never lands inside harvesters, harvesters never takes over SIGINT (it does so only on
    the main thread), and a producer that hangs costs a deadline rather than the program.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._stuck: Future[Any] | None = None
        self._thread = threading.Thread(target=self._serve, name="ddcassi-camera", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], T], deadline_s: float) -> T:
        future: Future[T] = Future()
        self._calls.put((function, future))
        try:
            return future.result(0 if self._hung else deadline_s)
        except TimeoutError:
            self._stuck = future
            raise DeviceError("The camera's driver has stopped answering; unplug the camera and try again.") from None

    def close(self, deadline_s: float) -> None:
        self._calls.put(None)
        self._thread.join(0 if self._hung else deadline_s)

    @property
    def _hung(self) -> bool:
        return self._stuck is not None and not self._stuck.done()

    def _serve(self) -> None:
        for function, future in iter(self._calls.get, None):
            # A new error has no traceback, through which a node could be touched after it is freed.
            try:
                future.set_result(function())
            except DdcassiError as error:
                future.set_exception(type(error)(str(error)))
            except Exception as error:
                future.set_exception(DeviceError(f"The camera failed ({reason(error)}); check its cable and power."))


def reason(error: Exception) -> str:
    """The useful part of a message from GenApi or GenTL."""
    text = str(error).removeprefix("GenTL exception: ").split(" : ")[0].split("(Message from the source: )")[0]
    return " ".join(text.split()).rstrip(".") or type(error).__name__

"""Reconstruction on dask.distributed workers, which get frames and return cubes, and need no shared disk."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import dask
from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm.addressing import get_address_host_port

from ..core import Capture, Cube, DdcassiError, InputError
from .engines import Recipe

_CONNECT_S = 10
_PATIENCE_S = 10

log = logging.getLogger(__name__)


class _Resident(WorkerPlugin):
    """The scheduler sends this once to each worker, including those that join later."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe

    def setup(self, worker: Any) -> None:
        self.lock = threading.Lock()  # torch has threads of its own, so frames take turns

    @cached_property
    def reconstructor(self) -> Callable[[Capture], Cube]:
        return self._recipe.build()


def _reconstruct(name: str, capture: Capture | None) -> Cube | DdcassiError | None:
    """A user's mistake is returned, since a raised one would fill the worker's log with a traceback."""
    resident: Any = get_worker().plugins[name]
    try:
        with resident.lock:
            reconstructor = resident.reconstructor
            return None if capture is None else reconstructor(capture)
    except DdcassiError as error:
        return error


class Cluster:
    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name

    @property
    def room(self) -> int:
        """Two frames a worker: one to compute while the other's cube travels."""
        return 2 * max(1, self._workers())

    def start(self, capture: Capture | None) -> Callable[[], Any]:
        # Unlike a scattered frame, an argument stays with the scheduler, so it outlives a worker.
        with self._connected():
            return partial(self._result, self._client.submit(_reconstruct, self._name, capture, pure=False))

    def _result(self, future: Any) -> Any:
        with self._connected():
            while True:
                try:
                    result = future.result(_PATIENCE_S)
                    break
                except TimeoutError:
                    if not self._workers():
                        log.info("The cluster has no workers; waiting for one.")
                except KilledWorker:
                    raise InputError("Every worker that tried it died; give the workers more memory.") from None
        future.release()
        if isinstance(result, DdcassiError):
            raise result
        return result

    def _workers(self) -> int:
        with self._connected():
            return len(self._client.nthreads())

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except DdcassiError:
            raise
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise DdcassiError("The scheduler was lost; run the command again to take up what is left.") from error


@contextmanager
def open_cluster(recipe: Recipe, address: str) -> Iterator[Cluster]:
    for chatty in ("distributed", "distributed.client"):  # they log tracebacks of what is reported below
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        get_address_host_port(address)  # a Client made with a malformed address cannot be closed
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address}; give the address that `dask scheduler` printed."
        ) from error
    name = f"ddcassi-{uuid.uuid4().hex}"
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            cluster = Cluster(client, name)
            client.register_plugin(_Resident(recipe), name)
            cluster.start(None)()  # a wrong method or weights file is one error, not one for every frame
            yield cluster
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(name)

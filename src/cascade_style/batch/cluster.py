"""A dask.distributed cluster as an executor: encrypted unless it is on this machine, and watched while it works."""

import logging
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from ..errors import StyleError, missing_extra
from .executors import Workers
from .worker import make_on_cluster

SILENT_SECONDS, WORKERLESS_SECONDS = 15, 30
"""How long the scheduler may be silent, and how long it may have no worker: a restarted one is back sooner."""
_LOST = OSError, CancelledError, RuntimeError


@dataclass(frozen=True)
class Cluster:
    """A scheduler, and how to reach it. Files that are left out come from dask's own configuration."""

    address: str
    """Such as tls://10.0.0.1:8786."""
    tls_ca_file: Path | str | None = None
    tls_cert: Path | str | None = None
    tls_key: Path | str | None = None
    unencrypted: bool = False
    """Allow pictures to travel in the clear to other machines."""


def _own_hosts() -> set[str]:
    found = (each for addresses in psutil.net_if_addrs().values() for each in addresses)
    own = {each.address for each in found if each.family in (socket.AF_INET, socket.AF_INET6)}
    return own | {"localhost", socket.gethostname().lower()}


def _is_private(address: str) -> bool:
    """Tell whether what goes there is encrypted, or stays on this machine."""
    parts = urlsplit(address)
    with suppress(ValueError):
        if ip_address(parts.hostname or "").is_loopback:
            return True
    return parts.scheme in ("tls", "wss", "inproc") or parts.hostname in _own_hosts()


def _check_private(cluster: Cluster, addresses: list[str]) -> None:
    if not cluster.unencrypted and (exposed := [address for address in addresses if not _is_private(address)]):
        raise StyleError(
            f"--cluster: pictures would go unencrypted to {exposed[0]}; use a tls:// address with "
            "--tls-ca-file, --tls-cert and --tls-key, or on a trusted network give --unencrypted"
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """dask logs a traceback for each failure that it also raises."""
    handlers, nothing = logging.getLogger("distributed").handlers, logging.Filter("nothing")
    for handler in handlers:
        handler.addFilter(nothing)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(nothing)


def _connect(cluster: Cluster) -> Any:
    from distributed import Client, Security

    files = {"tls_ca_file": cluster.tls_ca_file, "tls_client_cert": cluster.tls_cert, "tls_client_key": cluster.tls_key}
    given = {name: str(path) for name, path in files.items() if path}
    address = cluster.address if "://" in cluster.address else f"{'tls' if given else 'tcp'}://{cluster.address}"
    if given and not address.startswith(("tls:", "wss:")):
        raise StyleError(f"--cluster {address}: TLS files were given, so the address must begin with tls://")
    for path in given.values():
        if not Path(path).is_file():
            raise StyleError(f"{path}: no such file")
    try:
        _check_private(cluster, [address])
        security = Security(**given) if given else None
        return Client(address, timeout=SILENT_SECONDS, set_as_default=False, security=security)
    except (*_LOST, ValueError, TypeError) as error:
        how = ", with these certificates" if address.startswith("tls") else ""
        raise StyleError(f"--cluster {address}: no scheduler answers there{how}") from error


def _watcher(cluster: Cluster, client: Any) -> Callable[[], dict[str, int]]:
    """Return a function that gives each worker's threads, or raises if the batch cannot go on."""
    last_seen = time.monotonic()

    def stopped(why: str) -> StyleError:
        return StyleError(f"--cluster {cluster.address}: {why}; the same command does what is left")

    def look() -> dict[str, int]:
        nonlocal last_seen
        try:
            if client.status != "running":
                raise OSError
            workers = client.sync(client.scheduler.ncores, callback_timeout=SILENT_SECONDS)
        except (*_LOST, AttributeError) as error:  # A client that has lost its scheduler sets it to None.
            raise stopped("the scheduler was lost") from error
        _check_private(cluster, list(workers))
        last_seen = time.monotonic() if workers else last_seen
        if time.monotonic() - last_seen > WORKERLESS_SECONDS:
            raise stopped(f"it has had no worker for {WORKERLESS_SECONDS} seconds")
        return workers

    return look


@contextmanager
def on_cluster(cluster: Cluster) -> Iterator[Workers]:
    with missing_extra("cluster"):
        import distributed  # noqa: F401
    with _quiet():
        client = _connect(cluster)
        try:
            look = _watcher(cluster, client)
            while not (workers := look()):
                time.sleep(0.2)
            slots = Counter(urlsplit(address).hostname for address, count in workers.items() for _ in range(count))
            # A worker that joins from elsewhere must get nothing, even before the next look.
            anywhere = cluster.unencrypted or client.scheduler.address.startswith(("tls:", "wss:"))
            executor = client.get_executor(pure=False, workers=None if anywhere else list(slots))
            yield Workers(partial(executor.submit, make_on_cluster, slots), 2 * slots.total() + 2, look)
        finally:
            with suppress(*_LOST):
                client.close(timeout=2)

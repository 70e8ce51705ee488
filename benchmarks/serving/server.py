"""A local server in a process of its own, which cannot be started from a function of `__main__`."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.queues import Queue
from pathlib import Path

import psutil

import pgn_tf


def serve(base: Path, urls: Queue) -> None:
    with pgn_tf.LocalServer(base) as server:
        urls.put(f"grpc://{server.address}/{server.name}")
        server.wait()


@contextmanager
def running_server(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    context = multiprocessing.get_context("spawn")
    urls = context.Queue()
    process = context.Process(target=serve, args=(folder.parent, urls), daemon=True)
    process.start()
    try:
        yield f"{urls.get(timeout=120)}/versions/{folder.name}", psutil.Process(process.pid)
    finally:
        process.terminate()

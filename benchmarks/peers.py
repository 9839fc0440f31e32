"""One-pass WiSARD beside wisardpkg, and the VG-RAM search beside faiss, on MNIST and on the same cores.

The peers are not dependencies. To install them:

    pip install faiss-cpu pybind11 setuptools wheel
    pip install --no-build-isolation wisardpkg==1.6.3

Each side runs in a process of its own, from arrays, so that its peak memory is its own.
"""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import click
import numpy as np
from common import data_option, files, timed

TUPLE_SIZE = 28
SEARCHES = ((64, 60_000), (256, 60_000), (784, 60_000), (128, 200))  # (bits, stored patterns)


def mnist(data: Path) -> list[np.ndarray]:
    from alnhdl.data import read_data

    parts = map(read_data, files(data / "mnist"))
    return [array for part in parts for array in (part.features, part.targets)]


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def our_wisard(arrays: list[np.ndarray], **settings: Any) -> tuple[float, ...]:
    from alnhdl import WisardClassifier

    train, labels, test, truth = arrays
    estimator = WisardClassifier(trainer="one-pass", tuple_size=TUPLE_SIZE, random_state=0, **settings)
    fit, _ = timed(lambda: estimator.fit(train, labels))
    predict, answers = timed(lambda: estimator.predict(test))
    return fit, predict, peak_megabytes(), np.mean(answers == truth)


def their_wisard(arrays: list[np.ndarray], bits: int) -> tuple[float, ...]:
    import wisardpkg

    train, labels, test, truth = arrays
    cuts = np.array({1: [34], 2: [1, 67]}[bits], np.uint8)  # about where ours fall

    def lists(images: np.ndarray) -> list[list[int]]:
        return (images[..., None] >= cuts).view(np.uint8).reshape(len(images), -1).tolist()

    def fitted() -> Any:
        network = wisardpkg.Wisard(TUPLE_SIZE)
        network.train(lists(train), labels.astype(str).tolist())
        return network

    fit, network = timed(fitted, 2)
    predict, answers = timed(lambda: network.classify(lists(test)), 2)
    return fit, predict, peak_megabytes(), np.mean(np.array(answers) == truth.astype(str))


def alone(function: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **settings).result()


def compare_wisards(arrays: list[np.ndarray]) -> None:
    print("| bits a pixel | | fit | predict | peak memory | accuracy |\n|---|---|---|---|---|---|")
    for bits in (1, 2):
        theirs = alone(their_wisard, arrays, bits)
        sides = {"wisardpkg": theirs}
        sides["alnhdl"] = alone(our_wisard, arrays, bits=bits)
        sides["alnhdl, exact"] = alone(our_wisard, arrays, bits=bits, exact=True)
        for name, (fit, predict, peak, accuracy) in sides.items():
            times = f"{fit:.3f} s ({theirs[0] / fit:.0f}×) | {predict:.3f} s ({theirs[1] / predict:.0f}×)"
            print(f"| {bits} | {name} | {times} | {peak:.0f} MB | {accuracy:.2%} |", flush=True)


def compare_search(arrays: list[np.ndarray], bits: int, stored: int) -> None:
    import faiss

    from alnhdl.jit import spread, thread_count
    from alnhdl.model.nearest_search import nearest

    pixels = np.random.default_rng(0).permutation(784)[:bits]
    rows, queries = (
        images.reshape(len(images), -1)[:, pixels] > 63 for images in (arrays[0][:stored], arrays[2])
    )
    rows, queries = (
        np.packbits(np.pad(each, ((0, 0), (0, -bits % 64))), axis=1).copy() for each in (rows, queries)
    )
    faiss.omp_set_num_threads(thread_count())
    index = faiss.IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)
    theirs, (distances, _) = timed(lambda: index.search(queries, 1), 2)

    def search(block: np.ndarray) -> np.ndarray:
        return nearest(block.view(np.uint64).T.copy(), rows.view(np.uint64))

    ours, found = timed(lambda: np.concatenate(spread(search, np.array_split(queries, thread_count()))))
    if not np.array_equal(np.bitwise_count(rows[found] ^ queries).sum(1), distances[:, 0]):
        sys.exit("the two searches disagree")
    print(f"| {bits} | {stored:,} | {theirs:.4f} s | {ours:.4f} s ({theirs / ours:.1f}×) |", flush=True)


@click.command(help=__doc__)
@data_option
def main(data: Path) -> None:
    arrays = mnist(data)
    compare_wisards(arrays)
    print("\n| bits | stored patterns | faiss, 10,000 queries | alnhdl |\n|---|---|---|---|")
    for bits, stored in SEARCHES:
        compare_search(arrays, bits, stored)


if __name__ == "__main__":
    main()

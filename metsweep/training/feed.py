"""The batches of a training run, prepared by the learner and moved to its device."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import torch
from torch.utils._pytree import tree_flatten, tree_unflatten
from torch.utils.data import DataLoader

from metsweep.executors.machine import usable_cores
from metsweep.progress import progress
from metsweep.protocol.streams import Stream
from metsweep.sources import Source
from metsweep.sources.downloads import cache_folder
from metsweep.torch_setup import feature_folder
from metsweep.training.learner import Learner, Settings
from metsweep.training.loop import mixed_precision
from metsweep.training.plan import describe_data, describe_mixture, short_digest
from metsweep.training.stream import PuzzleStream

logger = logging.getLogger(__name__)

RECENT = 96
"""How many of the latest batches are kept, for the steps that reuse one."""
_ROOMY = 64e9
"""A GPU with so many bytes of memory keeps the batches that wait."""


def _is_roomy(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory > _ROOMY


class HostBatches(Sequence[Any]):
    """Batches that wait in main memory, unless the GPU is roomy, until they are asked for."""

    def __init__(self, batches: Iterable[Any], limit: int | None = None) -> None:
        self._held = deque(map(self._park, batches), maxlen=limit)

    @staticmethod
    def _park(batch: Any) -> tuple[list[Any], dict[int, torch.device], Any]:
        parts, layout = tree_flatten(batch)
        tensors = ((at, each) for at, each in enumerate(parts) if torch.is_tensor(each))
        devices = {at: each.device for at, each in tensors if not _is_roomy(each.device)}
        return [x.cpu() if at in devices else x for at, x in enumerate(parts)], devices, layout

    def append(self, batch: Any) -> None:
        self._held.append(self._park(batch))

    def __setitem__(self, number: int, batch: Any) -> None:
        self._held[number] = self._park(batch)

    def __len__(self) -> int:
        return len(self._held)

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        parts, devices, layout = self._held[number]
        moved = [x.to(devices[at]) if at in devices else x for at, x in enumerate(parts)]
        return tree_unflatten(moved, layout)


class BatchLoader:
    """Supplies a run's batches. They are made in `workers` processes, or here if that is 0."""

    def __init__(
        self,
        model: Learner,
        settings: Settings,
        conditions: Mapping[Any, float],
        workers: int | None,
    ) -> None:
        self.model, self.settings, self.conditions = model, settings, conditions
        self.gpu = model.device.type == "cuda"
        self.workers = (usable_cores() - 1) * self.gpu if workers is None else workers
        self.folder = feature_folder() or cache_folder() / "features"
        self.cache = model.shelf() if settings.pool else None  # See `Learner.batch_cache`.
        if settings.pool and not self.cache:
            model.cache_in(self.folder)

    def val(self, sources: Sequence[Source]) -> Sequence[Any]:
        """The validation batches, which are the same in every run with these settings."""
        stream = self._stream(sources, seed=0, augmented=False)
        return self._in_memory("Preparing val", stream, self.settings.val_batches)

    def train(self, sources: Sequence[Source], seed: int, start: int) -> Generator[Any, None, None]:
        """A batch for each step from `start` on. What a step gets does not depend on `start`."""
        if not self.settings.pool:
            return self._fresh_batches(self._stream(sources, seed=seed, augmented=True), start)
        # A pool is the same for every solver and seed, so that its features are computed once.
        stream = self._stream(sources, seed=0, augmented=True)
        logger.info("The pool's puzzles are the same at every seed, which sets only their order.")
        if self.cache:
            batches = self._in_memory("Encoding the pool", stream, self.settings.pool)
            return self._shuffled_passes(partial(map, batches.__getitem__), seed, start)
        for _ in self._load_with_progress("Encoding the pool", stream, range(self.settings.pool)):
            pass  # Preparing a batch leaves its features on disk.
        return self._shuffled_passes(partial(self._load, stream), seed, start)

    def _in_memory(self, label: str, stream: PuzzleStream, total: int) -> Sequence[Any]:
        """The first `total` batches of a stream. Those in the cache are not made again."""
        if not self.cache:
            return HostBatches(self._load_with_progress(label, stream, range(total)))
        folder = self.folder / f"pool-{self._pool_digest(stream)}"
        batches = HostBatches(self.cache.fetch(folder / str(number)) for number in range(total))
        missing = [number for number, batch in enumerate(batches) if batch is None]
        if stored := total - len(missing):
            logger.info("Reusing %d batches. Remove %s to make them again.", stored, folder)
        if missing:
            made = self._load_with_progress(label, stream, missing)
            for number, batch in zip(missing, made, strict=True):
                self.cache.store(batch, folder / str(number))
                batches[number] = batch
        return batches

    def _pool_digest(self, stream: PuzzleStream) -> str:
        """A digest of all that the stream's batches, and the rounding of features, depend on."""
        data = [each["digest"] for each in describe_data(stream.sources)]
        facts = data, describe_mixture(self.conditions), stream.batch_size, stream.crops
        return short_digest([repr((facts, self.settings.bfloat16, stream.family.protocol))])

    def _fresh_batches(self, stream: PuzzleStream, start: int) -> Generator[Any, None, None]:
        """A new batch at every `reuse`-th step, and a random recent one at the steps between."""
        reuse, kept = self.settings.reuse, max(RECENT, self.model.recent)
        made = -(-start // reuse)
        if reuse == 1:
            yield from self._load(stream, range(start, 2**40))
        batches = self._load(stream, range(max(0, made - kept), 2**40))
        recent = HostBatches(islice(batches, min(made, kept)), kept)
        for step in count(start):
            if step % reuse == 0:
                recent.append(batch := next(batches))
                yield batch
            else:
                yield recent[Stream("reuse", stream.seed, step).integers(len(recent), 1)[0]]

    def _shuffled_passes(
        self, load: Callable[[list[int]], Iterator[Any]], seed: int, start: int
    ) -> Generator[Any, None, None]:
        """Go through the pool again and again, in another order each time."""
        size = self.settings.pool
        for lap in count(start // size):
            order = Stream("lap", seed, lap).permutation(size).tolist()
            yield from load(order[max(0, start - lap * size) :])

    def _stream(self, sources: Sequence[Source], *, seed: int, augmented: bool) -> PuzzleStream:
        return PuzzleStream(
            sources,
            conditions=self.conditions,
            seed=seed,
            batch_size=self.settings.fragments,
            max_fragments=self.settings.fragments,
            crops=augmented,
            flips=augmented,
            tints=augmented,
            shifts=augmented,
            repaint=type(self.model).repaint if augmented else None,
            collate=type(self.model).collate,
        )

    def _load_with_progress(
        self, label: str, stream: PuzzleStream, numbers: Sequence[int]
    ) -> Iterator[Any]:
        with progress(label, len(numbers)) as advance:
            for batch in self._load(stream, numbers):
                yield batch
                advance(1)

    def _load(self, stream: PuzzleStream, numbers: Any) -> Iterator[Any]:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            make: Any = partial(_save_batch, stream, Path(folder)) if self.workers else stream.batch
            for made in DataLoader(
                numbers, None, num_workers=self.workers, collate_fn=make, worker_init_fn=_one_thread
            ):
                batch = _take_batch(made) if self.workers else made
                with torch.no_grad(), mixed_precision(self.model.device, self.settings):
                    batch = self.model.prepare(batch)
                yield batch


def _save_batch(stream: PuzzleStream, folder: Path, number: int) -> Path:
    """Torch's own way out of a worker is /dev/shm, of which a container has only 64 MB."""
    torch.save(stream.batch(number), path := folder / str(number), pickle_protocol=5)
    return path


def _take_batch(path: Path) -> Any:
    # Windows cannot remove a file that is mapped.
    batch = torch.load(path, weights_only=False, mmap=os.name == "posix")
    path.unlink()
    return batch


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)

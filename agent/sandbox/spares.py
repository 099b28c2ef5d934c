"""Warm runners that are waiting for their next project."""

import threading
from collections import Counter
from typing import Protocol

MAX_SPARES = 16
MAX_LOSSES = 4  # in a row; a runner that never lasts costs more than none


class Spare(Protocol):
    def close(self) -> None: ...


class Spares:
    """A pool, for any thread. Runners with equal keys are interchangeable."""

    def __init__(self) -> None:
        self._waiting: dict[Spare, object] = {}  # each one's key, oldest first
        self._losses: Counter[object] = Counter()
        self._lock = threading.Lock()

    def take(self, key: object) -> Spare | None:
        with self._lock:
            if spare := next((spare for spare, its_key in self._waiting.items() if its_key == key), None):
                del self._waiting[spare]
            return spare

    def keep(self, key: object, spare: Spare) -> None:
        with self._lock:
            self._waiting[spare] = key
            self._losses[key] = 0
        self.close(leaving=MAX_SPARES)

    def note_loss(self, key: object) -> None:
        self._losses[key] += 1

    def is_worthwhile(self, key: object) -> bool:
        return self._losses[key] < MAX_LOSSES

    def close(self, leaving: int = 0) -> None:
        with self._lock:
            while len(self._waiting) > leaving:
                del self._waiting[oldest := next(iter(self._waiting))]
                oldest.close()

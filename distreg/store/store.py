"""The store: the one source of truth in a results folder. Only the driver writes it."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from distreg.errors import DistregError
from distreg.files import write_atomically
from distreg.packing import pack, unpack
from distreg.plan.units import Unit
from distreg.search.trials import Trial
from distreg.store.paths import identity_marks, store_folder
from distreg.store.schema import FORMAT, Activity, Record, StoredPlan


def _lines(trials: Mapping[str, Trial]) -> str:
    # The line break comes first, to end a line that a crash left open. Tracebacks are for the log.
    return "".join(
        "\n" + json.dumps([name, vars(trial) | {"tracebacks": []}])
        for name, trial in trials.items()
    )


class Store:
    """Files are named by the hash of what decides them, so none is ever stale or replaced.

    A file that is damaged reads as missing, and its unit is computed again.
    """

    def __init__(self, out: Path) -> None:
        self.out = out
        self.root = store_folder(out)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder dies, however that happens."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / "lock")
        try:
            lock.acquire(timeout=0.5)  # long enough to outlast a glance by `is_locked`
        except Timeout:
            raise DistregError(
                f"another distreg is working in {self.out}. Follow it with `distreg status`, "
                "or choose another folder."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self) -> bool:
        with suppress(OSError):  # a read-only copy has no driver
            try:
                with FileLock(self.root / "lock", timeout=0):
                    pass
            except Timeout:
                return True
        return False

    def _read(self, name: str) -> Any:
        try:
            return unpack((self.root / name).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    def identity(self) -> str:
        """Return what tells this store from others of the same study. It survives moves."""
        marks = identity_marks(self.out)
        if not marks:
            raise DistregError(f"the store in {self.out} is damaged; `distreg run` mends it.")
        return marks[0].name.removeprefix("id-")

    def stored_plan(self) -> StoredPlan | None:
        stored = self._read("plan.npz")
        if stored and stored["format"] > FORMAT:
            raise DistregError(f"{self.out} was written by a newer distreg; upgrade to open it.")
        return StoredPlan.from_stored(stored, self.record) if stored else None

    def plan(self) -> StoredPlan:
        if plan := self.stored_plan():
            return plan
        if (self.root / "plan.npz").exists():
            raise DistregError(f"the plan in {self.out} is damaged; `distreg run` mends it.")
        raise DistregError(f"{self.out} holds no distreg results.")

    def write_plan(self, plan: StoredPlan) -> None:
        if not identity_marks(self.out):
            (self.root / f"id-{uuid.uuid4().hex}").touch()
        write_atomically(self.root / "plan.npz", plan.packed())

    def record(self, key: str) -> Record | None:
        try:
            return Record.from_packed((self.root / "units" / f"{key}.npz").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def missing(self, units: Iterable[Unit]) -> list[Unit]:
        """The units to compute. Of several that pose the same problem, one is enough."""
        distinct = {unit.key: unit for unit in units}
        return [unit for key, unit in distinct.items() if not self.record(key)]

    def write_record(self, key: str, packed: bytes) -> None:
        write_atomically(self.root / "units" / f"{key}.npz", packed)

    def _journal(self, search_key: str) -> Path:
        return self.root / "trials" / f"{search_key}.jsonl"

    def trials(self, search_key: str) -> dict[str, Trial]:
        """The scored trials of a search, by name."""
        found = {}
        with suppress(FileNotFoundError):
            for line in self._journal(search_key).read_bytes().splitlines():
                with suppress(ValueError):  # cut short by a crash
                    name, trial = json.loads(line)
                    found[name] = Trial(**trial)
        return found

    def add_trials(self, search_key: str, trials: Mapping[str, Trial]) -> None:
        (self.root / "trials").mkdir(exist_ok=True)
        with self._journal(search_key).open("a", encoding="utf-8") as journal:
            journal.write(_lines(trials))

    def drop_failed_trials(self, search_key: str) -> None:
        sound = {name: t for name, t in self.trials(search_key).items() if not t.failed}
        write_atomically(self._journal(search_key), _lines(sound))

    def activity(self) -> Activity:
        return Activity(**self._read("activity.npz") or {})

    def write_activity(self, activity: Activity) -> None:
        write_atomically(self.root / "activity.npz", pack(vars(activity)))


class WatchedStore(Store):
    """A store that is read again and again while it fills. Each record is unpacked once."""

    def __init__(self, out: Path) -> None:
        super().__init__(out)
        self._records: dict[str, Record] = {}

    def record(self, key: str) -> Record | None:
        if key not in self._records and (found := super().record(key)):
            self._records[key] = found
        return self._records.get(key)

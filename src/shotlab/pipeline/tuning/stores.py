"""Where studies are kept, with locks that go when the process that holds them does."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from optuna.storages import BaseStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalStorage

from shotlab.core.hashing import derive_seed, digest
from shotlab.errors import ShotlabError

VARIABLE = "OPTUNA_STORAGE"


class Store(ABC):
    storage: BaseStorage

    @abstractmethod
    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[bool]:
        """Gives whether it was taken, which without `wait` it may not be."""


def open_store(journal: Path) -> Store:
    """The database that the environment names, or else the project's journal."""
    return Database(url) if (url := os.getenv(VARIABLE)) else Journal(journal)


class Journal(Store):
    def __init__(self, path: Path) -> None:
        self.locks = path.parent / ".locks"
        # Optuna's own lock is a link, which a killed process leaves behind.
        lock: Any = FileLock(self.locks / "journal")
        with lock:
            if path.exists() and not (text := path.read_bytes()).endswith(b"\n"):
                os.truncate(path, text.rfind(b"\n") + 1)  # A full disk cut the last line short.
        self.storage = JournalStorage(JournalFileBackend(str(path), lock_obj=lock))

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        try:
            held = FileLock(self.locks / digest(name)).acquire(blocking=wait)
        except Timeout:
            yield False
        else:
            with held:
                yield True


class Database(Store):
    """PostgreSQL, whose advisory locks last as long as their connection."""

    def __init__(self, url: str) -> None:
        import sqlalchemy

        try:
            address = sqlalchemy.make_url(url)
        except sqlalchemy.exc.ArgumentError:
            address = None
        if address is None or address.get_backend_name() != "postgresql":
            raise ShotlabError(f"{VARIABLE} must be postgresql://USER@HOST/DATABASE, or be unset.")
        if address.drivername == "postgresql":
            address = address.set(drivername="postgresql+psycopg")
        try:
            self.engine = sqlalchemy.create_engine(
                address, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
            )
            with self.lock("tables"):  # Workers that start together would all create them.
                self.storage = RDBStorage(
                    address.render_as_string(hide_password=False), {"pool_pre_ping": True}
                )
        except ImportError:
            raise ShotlabError(
                f'{VARIABLE} needs a driver: pip install "psycopg[binary]".'
            ) from None
        except sqlalchemy.exc.OperationalError as error:
            raise ShotlabError(
                f"The studies' database {address} cannot be opened: {error.orig}\n"
                f"Check the server and {VARIABLE}."
            ) from None

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        with self.engine.connect() as connection:
            # So that the server notices within minutes a host that has lost its power.
            connection.exec_driver_sql(
                "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10"
            )
            taken = connection.exec_driver_sql(f"SELECT {function}({derive_seed(name)})").scalar()
            yield wait or bool(taken)

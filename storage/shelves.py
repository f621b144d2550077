"""Places that keep snapshots: a folder, which may be a mounted bucket, or a private dataset on the Hugging Face Hub."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

from storage import StorageError

HUB = "hf://"
# The Hub keeps every file of every commit, until its history is squashed.
_COMMITS_BETWEEN_SQUASHES = 50
_SILENCE_SECONDS = 60
_OURS = ("snapshots/", "aside/", "versions/", "README.md", ".gitattributes")


@contextmanager
def _reporting(address: str) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise StorageError(f"The snapshots at {address} cannot be used: {cause}") from error


class FolderShelf:
    seconds_between_snapshots = 10

    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser().resolve()
        self.address = str(self._folder)

    def create(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    def names(self) -> set[str]:
        # A bucket that is not mounted must not pass for one with no snapshots.
        if not self._folder.is_dir():
            raise StorageError(f"The snapshots' folder {self._folder} does not exist. Mount it, or make it.")
        with _reporting(self.address):
            return {path.relative_to(self._folder).as_posix() for path in self._folder.glob("*/[!.]*")}

    def fetch(self, name: str, scratch: Path) -> Path:
        return self._folder / name

    def change(self, added: Mapping[str, Path], removed: Collection[str], forget: bool = False) -> None:
        """Files are added in order, each whole, before any is removed."""
        with _reporting(self.address):
            for name, source in added.items():
                (path := self._folder / name).parent.mkdir(exist_ok=True)
                partial = path.with_name(f".{token_hex(4)}.writing")
                try:
                    with source.open("rb") as content, partial.open("wb") as file:
                        shutil.copyfileobj(content, file)
                        file.flush()
                        os.fsync(file.fileno())
                    partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)
            cut_short = self._folder.glob("*/.*.writing") if forget else ()
            for path in [*(self._folder / name for name in removed), *cut_short]:
                path.unlink(missing_ok=True)


class HubShelf:
    # 90 commits an hour at most.
    seconds_between_snapshots = 40

    def __init__(self, name: str) -> None:
        from huggingface_hub import HfApi, get_session

        self.address = f"{HUB}{name}"
        self._hub: Any = HfApi()
        self._repository = {"repo_id": name, "repo_type": "dataset"}
        self._commits = 0
        get_session().timeout = _SILENCE_SECONDS  # By default it waits for ever.

    def create(self) -> None:
        with _reporting(self.address):
            self._hub.create_repo(**self._repository, private=True, exist_ok=True)

    def names(self) -> set[str]:
        with _reporting(self.address):
            if not self._hub.repo_info(**self._repository).private:
                raise StorageError(f"{self.address} is public. Make it private, or name another place for snapshots.")
            names = set(self._hub.list_repo_files(**self._repository))
        # Squashing would take their history too.
        if others := sorted(name for name in names if not name.startswith(_OURS)):
            raise StorageError(
                f"{self.address} holds other files, such as {others[0]}. Give snapshots their own dataset."
            )
        return names

    def fetch(self, name: str, scratch: Path) -> Path:
        with _reporting(self.address):
            return Path(self._hub.hf_hub_download(**self._repository, filename=name, local_dir=scratch))

    def change(self, added: Mapping[str, Path], removed: Collection[str], forget: bool = False) -> None:
        """One commit. With `forget`, what was removed leaves the history too."""
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        operations = [*(CommitOperationAdd(*one) for one in added.items()), *map(CommitOperationDelete, removed)]
        with _reporting(self.address):
            self._hub.create_commit(**self._repository, operations=operations, commit_message="Snapshot")
            if forget or self._commits % _COMMITS_BETWEEN_SQUASHES == 0:
                self._hub.super_squash_history(**self._repository, branch="main")
            self._commits += 1


Shelf = FolderShelf | HubShelf


def shelf_at(address: str) -> Shelf:
    """A folder's path, or `hf://OWNER/NAME`."""
    if address.startswith(HUB):
        return HubShelf(address.removeprefix(HUB).removeprefix("datasets/").strip("/"))
    return FolderShelf(Path(address))

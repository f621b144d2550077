"""Datasets on the Hugging Face Hub. Their files go through the one reader, so that "007" and "NA" stay text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from recover.errors import InputError
from recover.files.formats import FORMATS, MAX_FILE_BYTES, choose_part

_NAME = re.compile(r"(?:https://huggingface\.co/datasets/|hf://datasets/)?(\w[\w.-]*/\w[\w.-]*)/?")
_SHARD = re.compile(r"[-_]\d{4,}(?:-of-\d+.*)?$|/\d{4,}$")
_NOT_DATA = {"dataset_info", "dataset_infos", "dataset_dict", "state"}


def dataset_name(text: str) -> str | None:
    """`OWNER/NAME`, if that is what the text is or links to."""
    found = _NAME.fullmatch(text.strip())
    return found[1] if found and Path(found[1]).suffix.lower() not in FORMATS else None


@contextmanager
def using_hub(name: str) -> Iterator[Any]:
    from huggingface_hub import HfApi, errors
    from huggingface_hub.utils import httpx

    try:
        yield HfApi()
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"There is no file or open dataset {name!r}. For a private or gated dataset, set HF_TOKEN."
        ) from error
    except (OSError, httpx.HTTPError, errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise InputError(f"The Hub did not serve {name}: {error}") from error


def download_dataset(name: str, part: str | None) -> list[Path]:
    """The files of one split, in order."""
    with using_hub(name) as hub:
        splits = defaultdict(list)
        for file in hub.list_repo_tree(name, repo_type="dataset", recursive=True):
            path = PurePosixPath(file.path)
            if path.suffix.lower() in FORMATS.keys() - {".txt"} and path.stem not in _NOT_DATA:
                splits[_SHARD.sub("", str(path.with_suffix(""))).removeprefix("data/")].append(file)
        if not splits:
            raise InputError(f"{name} has no JSON, CSV, TSV, Parquet or xlsx file.")
        files = splits[choose_part(name, "split", sorted(splits), part)]
        if sum(file.size for file in files) > MAX_FILE_BYTES:
            raise InputError(f"{name} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
        return [Path(hub.hf_hub_download(name, path, repo_type="dataset")) for path in sorted(f.path for f in files)]


def upload_dataset(name: str, parquet: Path, public: bool) -> str:
    """Return the dataset's address."""
    with using_hub(name) as hub:
        address = hub.create_repo(name, repo_type="dataset", private=not public, exist_ok=True)
        if not public and not hub.dataset_info(name).private:
            raise InputError(f"{name} exists and is public. Choose another name, or ask for a public dataset.")
        hub.upload_file(path_or_fileobj=parquet, path_in_repo="data/train.parquet", repo_id=name, repo_type="dataset")
        return str(address)

"""Kills a process at random moments of saves, imports, promotions and snapshots, and checks the data after each.

python benchmarks/kills.py [KILLS]
"""

import filecmp
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from secrets import token_hex

from sqlalchemy import func, select

from annotation import labels, versions
from annotation.collection import all_collections, progress
from annotation.desk import Desk
from annotation.importing import import_rows
from annotation.settling import restate
from recover.files.reader import Row
from recover.profile import load_profile
from recover.version_card import read_card
from storage import snapshots
from storage.database import Database
from storage.shelves import FolderShelf
from storage.tables import Member, ModelVersion

PROFILE, ROWS = load_profile("small"), 50


def small_version(folder: Path, version_id: str) -> None:
    """The shipped version's files, cut short: what counts here is that they arrive whole."""
    folder.mkdir(parents=True)
    for file in PROFILE.version.glob("*.*"):
        with file.open("rb") as content:
            (folder / file.name).write_bytes(content.read(5000))
    (folder / "card.json").write_text(
        read_card(PROFILE.version).model_copy(update={"id": version_id}).model_dump_json()
    )


def work(folder: Path, shelf: FolderShelf, kind: str, report: int) -> None:
    """Never returns. Writes a line when it begins, and one for each step that was confirmed."""
    database = Database(folder)
    desk = Desk(database, "ada", "queue")
    os.write(report, b"begun -\n")
    while name := token_hex(8):
        if kind == "save":
            desk.save(desk.resume().pair.key, name)
        elif kind == "import":
            import_rows(database, [Row(n, name, f"rewrite {n}", "Do.") for n in range(ROWS)], "ada", name)
        elif kind == "promotion":
            small_version(finished := folder / "work" / name, name)
            with database.write() as session:
                versions.point_at(session, PROFILE, versions.store(database, session, PROFILE, finished).id)
        else:
            name = snapshots.save(database, shelf)
        os.write(report, f"{kind} {name}\n".encode())


def check(folder: Path, shelf: FolderShelf, confirmed: dict[str, set[str]], restoring: bool) -> None:
    database = Database(folder)
    assert confirmed["save"] <= {label.example.rewrite_prompt for label in labels.settled_labels(database, "queue")}
    with database.write(lasting=False) as session:
        assert database.is_shared or session.connection().exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        imported = {one.name: progress(session, one) for one in all_collections(session) if one.name != "queue"}
        assert confirmed["import"] <= imported.keys() and all(one.labelled == ROWS for one in imported.values())
        states = select(Member.state, func.count()).group_by(Member.state).order_by(Member.state)
        before = session.execute(states).all()
        restate(session, session.scalars(select(Member.pair_id).filter_by(collection_id=1)).all())
        assert session.execute(states).all() == before
        stored = set(session.scalars(select(ModelVersion.id)))
    assert confirmed["promotion"] <= stored
    if stored:
        serving = versions.serving_folder(database, PROFILE)
        small_version(whole := folder.parent / token_hex(4), serving.name)
        assert not any(filecmp.cmpfiles(whole, serving, [path.name for path in whole.iterdir()], shallow=False)[1:])
    snapshots.look(database, shelf)
    if restoring and snapshots.snapshots_among(shelf.names()):
        snapshots.restore(elsewhere := Database(folder.parent / "elsewhere", url=""), shelf)
        elsewhere.close()
        shutil.rmtree(elsewhere.folder)
    database.close()


def main(root: Path, kills: int) -> None:
    (shelf := FolderShelf(root / "shelf")).create()
    folder, draw = root / "data", random.Random(0)
    import_rows(database := Database(folder), [Row(n, "a", f"rewrite {n}") for n in range(20 * kills)], "ada", "queue")
    database.close()
    confirmed: dict[str, set[str]] = {kind: set() for kind in ("save", "import", "promotion", "snapshot")}
    killed: Counter[str] = Counter()
    for number in range(kills):
        kind = ["save", "import", "promotion", "save", "import", "promotion", "snapshot"][number % 7]
        lines, report = os.pipe()
        if not (child := os.fork()):
            try:
                work(folder, shelf, kind, report)
            finally:
                os._exit(1)
        os.close(report)
        with os.fdopen(lines) as told:
            told.readline()
            time.sleep(draw.uniform(0, 0.6 if kind == "snapshot" else 0.12))
            os.kill(child, signal.SIGKILL)
            assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), f"A {kind} failed by itself."
            confirmed[kind] |= {line.split()[1] for line in told}
        killed[kind] += 1
        check(folder, shelf, confirmed, restoring=kind == "snapshot")
    print(f"{kills} kills; nothing confirmed was lost, and nothing was half written.")
    for kind, count in killed.items():
        print(f"  {kind}: {count} kills, {len(confirmed[kind])} confirmed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200)

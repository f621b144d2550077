"""The Admin tab's button that loads a model version made elsewhere."""

from annotation import uploads, versions
from annotation.people import ADMIN
from ui.pages.markup import Html, join, message
from ui.screens import widgets
from ui.screens.calls import Caller, Screen

screen = Screen("version")


@screen.call(ADMIN)
def load(caller: Caller) -> Html:
    return widgets.row(widgets.file_input("Load a version (.zip)", "add", [".zip"], versions.MAX_VERSION_BYTES))


@screen.call(ADMIN)
def add(caller: Caller, upload: str) -> Html:
    archive = uploads.uploaded(caller.database, upload)
    try:
        card = versions.unpack(caller.database, caller.service.profile, archive)
    finally:
        uploads.discard(caller.database, upload)
    return join([load(caller), message(f"Added {card.id}.", "success")])

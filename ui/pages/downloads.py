"""Downloads for the owner. They bypass Gradio's file cache, where anyone who has the URL could fetch them."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from annotation import versions
from annotation.service import Service
from annotation.transfer import export_pairs
from ui.pages.access import OWNER_ONLY, Access
from ui.pages.markup import USER_ERRORS


def download_routes(service: Service, access: Access) -> list[Route]:
    def send(request: Request, name: str, write: Callable[[Path], None]) -> Response:
        if not access.is_owner(request):
            return PlainTextResponse(OWNER_ONLY, 403)
        folder = Path(tempfile.mkdtemp(dir=service.database.folder))
        path = folder / f"download{Path(name).suffix}"
        clean_up = BackgroundTask(shutil.rmtree, folder)
        try:
            write(path)
        except USER_ERRORS as error:
            return PlainTextResponse(str(error), 400, background=clean_up)
        return FileResponse(path, filename=name, background=clean_up)

    def labels(request: Request) -> Response:
        return send(request, "labels.jsonl", lambda path: export_pairs(service.database, path))

    def version(request: Request) -> Response:
        wanted = request.path_params["id"]
        return send(
            request, f"{wanted}.zip", lambda path: versions.pack(service.database, service.profile, wanted, path)
        )

    return [Route("/download/labels.jsonl", labels), Route("/download/versions/{id}.zip", version)]

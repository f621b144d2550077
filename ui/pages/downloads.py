"""Downloads for the team. They bypass Gradio's file cache, where anyone who has the URL could fetch them."""

from collections.abc import Callable
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from annotation import batches, versions
from annotation.exporting import PAIRS, export_pairs
from annotation.people import ADMIN, REVIEWER
from annotation.service import Service
from recover.files.writers import WRITERS
from ui.pages.access import Access, NotAllowed
from ui.pages.markup import USER_ERRORS


def download_routes(service: Service, access: Access) -> list[Route]:
    database = service.database

    def route(path: str, role: str, write: Callable[[Request, Path], object]) -> Route:
        def send(request: Request) -> Response:
            if not access.may(request, role):
                return JSONResponse({"error": str(NotAllowed(role))}, 403)
            scratch = database.scratch()
            out = Path(scratch.name, f"download{Path(path).suffix}")
            clean_up = BackgroundTask(scratch.cleanup)
            try:
                write(request, out)
            except USER_ERRORS as error:
                return JSONResponse({"error": str(error)}, 400, background=clean_up)
            name = request.url.path.rpartition("/")[2]
            return FileResponse(out, filename=name, background=clean_up, headers={"Cache-Control": "no-store"})

        return Route(f"/download/{path}", send)

    def labels(request: Request, out: Path) -> None:
        export_pairs(database, out, request.query_params.get("collection"), request.query_params.get("layout", PAIRS))

    def answers(request: Request, out: Path) -> None:
        batches.write_answers(database, request.path_params["id"], out)

    def version(request: Request, out: Path) -> None:
        versions.pack(database, service.profile, request.path_params["id"], out)

    return [
        *(route(f"labels{suffix}", REVIEWER, labels) for suffix in WRITERS),
        *(route(f"answers/{{id}}{suffix}", ADMIN, answers) for suffix in (".jsonl", ".csv")),
        route("versions/{id}.zip", ADMIN, version),
    ]

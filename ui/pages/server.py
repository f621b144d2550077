"""Puts the tabs together and serves them."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import gradio as gr

from annotation import host as environment
from annotation.background import Background
from annotation.people import ADMIN, ANNOTATOR, REVIEWER
from annotation.service import Service
from ui.pages.access import Access, is_loopback
from ui.pages.admin_tab import AdminTab
from ui.pages.components import INTERNAL, STATIC, panel, screen_element
from ui.pages.counter import HANDLERS_AT_ONCE, Counter
from ui.pages.dashboard_tab import DashboardTab
from ui.pages.downloads import download_routes
from ui.pages.endpoints import Endpoints
from ui.pages.markup import hint, join, tag
from ui.pages.recover_tab import EXAMPLES, RecoverTab
from ui.screens import (
    account,
    annotate,
    browse,
    clusters,
    exporting,
    history,
    importing,
    pair,
    proposals,
    settings,
    team,
    version_upload,
)
from ui.screens.calls import screen_routes

_DATA = (importing, history, settings, exporting)
SCREENS = [
    module.screen for module in (account, annotate, clusters, browse, proposals, pair, *_DATA, team, version_upload)
]
_LONGEST_QUEUE = 64


def build(service: Service, access: Access) -> gr.Blocks:
    # Even with analytics off, Gradio keeps 10,000 events, and sums them up again after each request.
    os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", "100")
    counter = Counter(service, access)
    with gr.Blocks(title="Prompt Recovery", analytics_enabled=False) as page:
        purpose = "Paste a text and a language model's rewrite of it. Get back the instruction that caused the rewrite."
        signing_in = tag("div", screen_element(account.screen), id="account")
        dialog = tag("dialog", screen_element(pair.screen), id="pair-dialog", aria_label="A stored pair")
        panel(join([tag("h1", "Prompt Recovery"), hint(purpose), signing_in, dialog]), "title")
        if environment.has_hub_sign_in():
            gr.LoginButton(size="sm", elem_id="hub-sign-in")
        models = panel("", "models")
        with gr.Tab("Recover") as first:
            RecoverTab(page, counter, models)
            Endpoints(counter)
        with gr.Tab("Annotate", visible=False) as annotating:
            panel(screen_element(annotate.screen, "desk-screen"), "annotate")
        with gr.Tab("Clusters", visible=False) as clustering:
            panel(screen_element(clusters.screen), "clusters")
        with gr.Tab("Browse", visible=False) as browsing:
            panel(join(map(screen_element, [proposals.screen, browse.screen])), "browse")
        with gr.Tab("Data", visible=False) as data:
            panel(join(screen_element(module.screen) for module in _DATA), "data")
        with gr.Tab("Dashboard", visible=False) as dashboard:
            DashboardTab(dashboard, access)
        with gr.Tab("Admin", visible=False) as admin:
            AdminTab(admin, [first, annotating, clustering, browsing, data, dashboard], service, access, models)
        roles = dict.fromkeys([annotating, clustering, browsing], ANNOTATOR)
        roles |= {data: REVIEWER, dashboard: REVIEWER, admin: ADMIN}

        def show_tabs(request: gr.Request) -> list[gr.Tab]:
            """Only tidies the page: each handler checks for itself."""
            return [gr.Tab(visible=access.may(request, role)) for role in roles.values()]

        page.load(show_tabs, None, list(roles), **INTERNAL)
    return page.queue(max_size=_LONGEST_QUEUE, api_open=False)


def launch(service: Service, host: str | None, port: int, open_browser: bool = False) -> gr.Blocks:
    host = host or ("0.0.0.0" if environment.on_space() else "127.0.0.1")
    access = Access(service.database, private=is_loopback(host) and not environment.on_space())
    page = build(service, access)
    if service.keeper:
        service.keeper.start()
    scripts = "".join((STATIC / name).read_text(encoding="utf-8") for name in ("screens.js", "desk.js", "pairs.js"))

    @asynccontextmanager
    async def working_ahead(_: object) -> AsyncIterator[None]:
        (background := Background(service, [(one["original"], one["rewritten"]) for one in EXAMPLES])).start()
        yield
        background.stop()

    page.launch(
        server_name=host,
        server_port=port,
        inbrowser=open_browser,
        prevent_thread_lock=True,
        # Waiting handlers must leave threads for everything else.
        max_threads=2 * HANDLERS_AT_ONCE,
        share=False,
        quiet=True,
        ssr_mode=False,
        mcp_server=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=["api"],
        # Gradio's upload route is open to anyone, so uploads have one of their own.
        max_file_size=1,
        blocked_paths=[str(service.database.folder)],
        app_kwargs={
            "routes": [*download_routes(service, access), *screen_routes(service, access, SCREENS)],
            "lifespan": working_ahead,
        },
        head=f"<script>{scripts}</script>",
        theme=gr.themes.Base(
            primary_hue="teal",
            neutral_hue="slate",
            font=["system-ui", "sans-serif"],
            font_mono=["ui-monospace", "monospace"],
        ),
        css_paths=[STATIC / "page.css", STATIC / "screens.css"],
    )
    print(f"Prompt Recovery is running at {page.local_url}", flush=True)
    return page

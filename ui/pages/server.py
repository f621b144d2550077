"""Puts the tabs together and serves them."""

import os

import gradio as gr

from annotation.service import Service
from annotation.versions import MAX_VERSION_BYTES
from ui.pages.access import Access, is_loopback
from ui.pages.admin_tab import AdminTab
from ui.pages.components import STATIC, panel
from ui.pages.downloads import download_routes
from ui.pages.markup import hint, join, tag
from ui.pages.recover_tab import RecoverTab

_LONGEST_QUEUE = 64
_UPLOADS_KEPT_SECONDS = 600


def build(service: Service, access: Access) -> gr.Blocks:
    cache = (_UPLOADS_KEPT_SECONDS, _UPLOADS_KEPT_SECONDS)
    with gr.Blocks(title="Prompt Recovery", analytics_enabled=False, delete_cache=cache) as page:
        purpose = "Paste a text and a language model's rewrite of it. Get back the instruction that caused the rewrite."
        panel(join([tag("h1", "Prompt Recovery"), hint(purpose)]), "title")
        models = panel("", "models")
        with gr.Tab("Recover") as first:
            RecoverTab(page, service, access, models)
        with gr.Tab("Admin") as second:
            AdminTab(second, first, service, access, models)
    return page.queue(max_size=_LONGEST_QUEUE, api_open=False)


def launch(service: Service, host: str | None, port: int, open_browser: bool = False) -> gr.Blocks:
    host = host or ("0.0.0.0" if os.environ.get("SPACE_ID") else "127.0.0.1")
    access = Access(private=is_loopback(host))
    page = build(service, access)
    service.watch()
    page.launch(
        server_name=host,
        server_port=port,
        inbrowser=open_browser,
        prevent_thread_lock=True,
        share=False,
        quiet=True,
        ssr_mode=False,
        mcp_server=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=["api"],
        # Only the owner has anything to upload.
        max_file_size=MAX_VERSION_BYTES if access.private else 1,
        blocked_paths=[str(service.database.folder)],
        app_kwargs={"routes": download_routes(service, access)},
        theme=gr.themes.Base(
            primary_hue="teal",
            neutral_hue="slate",
            font=["system-ui", "sans-serif"],
            font_mono=["ui-monospace", "monospace"],
        ),
        css_paths=STATIC / "page.css",
    )
    print(f"Prompt Recovery is running at {page.local_url}", flush=True)
    return page

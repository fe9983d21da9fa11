"""The page that holds the tabs, and how it is served."""

import os

import gradio as gr

from core.console import prepare_process
from core.report.document import read_asset
from demo.address import connect_address
from demo.api import add_endpoints
from demo.attack import tab as attack_tab
from demo.cross_dataset import tab as cross_dataset_tab
from demo.hosting import is_public, limits
from demo.probe import tab as probe_tab
from demo.summarize import tab as summarize_tab
from demo.visits import VISITS, Visits
from demo.warming import start_warming

_HOUR = 3600
_HEADER = """
<header class="masthead">
  <h1>SummLab</h1>
  <p>Summarize a text, then see where a language model can be trusted and where it breaks.</p>
</header>
"""
_TABS = {
    "summarize": ("Summarize", summarize_tab.build),
    "attack": ("Attack", attack_tab.build),
    "probe": ("Probe aspects", probe_tab.build),
    "cross-dataset": ("Cross-dataset", cross_dataset_tab.build),
}


def build_page() -> gr.Blocks:
    uploads_last = _HOUR if is_public() else 24 * _HOUR
    page = gr.Blocks(title="SummLab", analytics_enabled=False, delete_cache=(600, uploads_last))
    with page:
        add_endpoints()  # first, or the tabs' private handlers would take their names
        gr.HTML(_HEADER, padding=False)
        VISITS.set(Visits(page, uploads_last))
        choices = {}
        with gr.Tabs() as tabs:
            for name, (title, build) in _TABS.items():
                with gr.Tab(title, id=name) as tab:
                    choices[tab] = build()
        connect_address(page, tabs, choices)
    page.queue(max_size=32, api_open=False)
    return page


def launch() -> None:
    prepare_process()
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    os.environ.setdefault("SUMMLAB_UNPACKED_MB", str(limits().unpacked_mb))
    # Fonts that the machine has, so that the page asks no other host for anything.
    theme = gr.themes.Default(
        primary_hue="indigo",
        neutral_hue="slate",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    page = build_page()
    page.launch(
        theme=theme,
        head=_head(),
        max_file_size=f"{limits().upload_mb}mb",
        run_history=False,
        ssr_mode=False,
        footer_links=["api", "gradio", "settings"],
        prevent_thread_lock=True,
        # Gradio would end the app if a busy machine took three seconds to serve its first page.
        _frontend=False,
    )
    start_warming()
    page.block_thread()


def _head() -> str:
    """Return the page's styles and scripts. Gradio's `css` would drop the container queries."""
    styles = "".join(map(read_asset, ("report.css", "style.css")))
    scripts = "".join(map(read_asset, ("report.js", "page.js")))
    return f"<style>{styles}</style><script>{scripts}</script>"

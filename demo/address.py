"""The page's address: a tab and its choices survive reload and Back, and can be sent on."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs

import gradio as gr

from demo.hosting import ModelMenu, is_public
from demo.jobs import QUICK_EVENT

PRIVATE_VIEW = "yours"  # In an address, it stands for choices that are among a user's own names.


@dataclass(frozen=True)
class Choices:
    """A tab's controls by their names in the address. No text of the user's goes there."""

    controls: Mapping[str, Any]
    menus: Mapping[str, ModelMenu] = field(default_factory=dict)  # of those that name models
    is_private: gr.Checkbox | None = None  # whether the controls now offer a user's own names

    def restored(
        self, query: Mapping[str, Sequence[str]], is_reload: bool = False
    ) -> dict[Any, Any]:
        """Return each control's value from an address's query.

        A value that is not on offer is ignored with a warning, unless this visitor typed it.
        """
        updates = {}
        for name, control in self.controls.items():
            given, usual = query.get(name), control.value
            if given is None:
                updates[control] = usual
            elif isinstance(usual, bool):
                updates[control] = given[0] == "true"
            else:
                is_typed = is_reload and name in self.menus and not is_public()
                known = [value for value in given if is_typed or self._offers(name)(value)]
                known = list(filter(None, known))[: getattr(control, "max_choices", None)]
                if len(known) < len(wanted := list(filter(None, given))):
                    title = html.escape(control.label)
                    gr.Warning(f"The link asks for “{title}” that this page does not offer.")
                if isinstance(usual, list):
                    updates[control] = known if known or not wanted else usual
                else:
                    is_blank = not wanted and self._offers(name)("")
                    updates[control] = known[0] if known else "" if is_blank else usual
        return updates

    def _offers(self, name: str) -> Callable[[str], bool]:
        if name in self.menus:
            return self.menus[name].may_be_linked
        return {value for _, value in self.controls[name].choices}.__contains__


def connect_address(page: gr.Blocks, tabs: gr.Tabs, choices: Mapping[gr.Tab, Choices]) -> None:
    """Write the open tab and its choices to the address, and restore them from it."""
    by_id = {str(tab.id): chosen for tab, chosen in choices.items()}
    first = next(iter(by_id))
    for tab, chosen in choices.items():
        controls = [*chosen.controls.values(), *filter(None, [chosen.is_private])]
        defaults = {name: control.value for name, control in chosen.controls.items()}
        about = json.dumps(
            {"tab": tab.id, "first": first, "defaults": defaults, "mark": PRIVATE_VIEW}
        )
        for events, opened in (([tab.select], "true"), ([c.change for c in controls], "false")):
            script = f"(...values) => summlabPage.writeAddress({about}, values, {opened})"
            gr.on(events, None, controls, js=script, api_visibility="private")

    search = gr.Textbox(visible=False)
    flags = [chosen.is_private for chosen in choices.values() if chosen.is_private]

    def restore(text: str, *are_private: bool) -> Any:
        if not text:
            return gr.skip()
        # The script marks an address that this window wrote. A link's always begins with "?".
        is_reload, text = text.startswith("!"), text.removeprefix("!")
        query = parse_qs(text.removeprefix("?"), keep_blank_values=True)
        tab = next((name for name in query.get("tab", ()) if name in by_id), first)
        is_kept = by_id[tab].is_private and (any(are_private) or PRIVATE_VIEW in query)
        return {
            tabs: gr.Tabs(selected=tab),
            **({} if is_kept else by_id[tab].restored(query, is_reload)),
        }

    outputs = [tabs, *(control for c in choices.values() for control in c.controls.values())]
    back = gr.Button(elem_id="restore-address", elem_classes="unseen")
    # An empty address leaves a page that has just opened alone, but Back returns it to the start.
    for listen, text in (
        (page.load, "summlabPage.marked(summlabPage.opening)"),
        (back.click, "summlabPage.marked(location.search) || '?'"),
    ):
        script = f"(_, ...rest) => [{text}, ...rest]"
        listen(restore, [search, *flags], outputs, js=script, **QUICK_EVENT).then(
            None, js="() => { summlabPage.restoring = false; }", api_visibility="private"
        )

// What the page does in the browser, around its reports: its address, and stale results.
window.summlabPage = {
  opening: location.search,
  restoring: Boolean(location.search),

  currentTab(first) {
    return new URLSearchParams(location.search).get("tab") ?? first;
  },

  // The address holds the open tab, and those of its choices that differ from the defaults.
  writeAddress({ tab, first, defaults }, values, opened) {
    const moves = this.currentTab(first) !== tab;
    if (this.restoring || (moves && !opened)) return;
    const query = new URLSearchParams(location.search);
    for (const name of [...query.keys()]) if (!name.startsWith("__")) query.delete(name);
    query.set("tab", tab);
    Object.entries(defaults).forEach(([name, usual], place) => {
      const value = values[place] ?? "";
      if (JSON.stringify(value) === JSON.stringify(usual)) return;
      const items = [value].flat();
      for (const item of items.length ? items : [""]) query.append(name, item);
    });
    history[moves ? "pushState" : "replaceState"]({ written: `?${query}` }, "", `?${query}`);
  },

  // A reload keeps the history's state, which a link from someone else cannot bring.
  marked(search) {
    return search && history.state?.written === search ? `!${search}` : search;
  },

  markStale(ids, text) {
    // A new result is not yet in the document when its change is announced.
    setTimeout(() => {
      const source = document.querySelector(`#${ids[0]} [data-made-from]`)?.dataset.madeFrom;
      const isStale = source !== undefined && source.trim() !== (text ?? "").trim();
      for (const id of ids) document.getElementById(id)?.toggleAttribute("data-stale", isStale);
    }, 50);
  },
};

addEventListener("popstate", () => {
  window.summlabPage.restoring = true;
  document.getElementById("restore-address")?.click();
});

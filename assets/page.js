// What the page does in the browser, around its reports: its address, and stale results.
window.summlabPage = {
  opening: location.search,
  restoring: Boolean(location.search),

  currentTab(first) {
    return new URLSearchParams(location.search).get("tab") ?? first;
  },

  // The address holds the open tab, and those of its choices that differ from the defaults. A last
  // value beyond those says that they are among a user's own names, which `mark` then stands for.
  writeAddress({ tab, first, defaults, mark }, values, opened) {
    const moves = this.currentTab(first) !== tab;
    if (this.restoring || (moves && !opened)) return;
    const query = new URLSearchParams(location.search);
    for (const name of [...query.keys()]) if (!name.startsWith("__")) query.delete(name);
    query.set("tab", tab);
    const isPrivate = values[Object.keys(defaults).length];
    if (isPrivate) query.set(mark, "1");
    Object.entries(isPrivate ? {} : defaults).forEach(([name, usual], index) => {
      const value = values[index] ?? "";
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

  // Compares the boxes with the values that the result in the first of `parts` was made from.
  markStale({ parts, boxes, inputCount }, values) {
    const plain = (value) => String(value?.path ?? value ?? "").trim();
    // A new result is not yet in the document when its change is announced.
    setTimeout(() => {
      const madeFrom = JSON.parse(document.querySelector(`#${parts[0]} [data-made-from]`)?.dataset.madeFrom ?? "{}");
      const changed = boxes.findIndex((box, index) => box in madeFrom && plain(madeFrom[box]) !== plain(values[index]));
      for (const part of parts.map((id) => document.getElementById(id)).filter(Boolean)) {
        if (changed < 0) delete part.dataset.stale;
        else part.dataset.stale = changed < inputCount ? "" : "settings";
      }
    }, 50);
  },
};

addEventListener("popstate", () => {
  window.summlabPage.restoring = true;
  document.getElementById("restore-address")?.click();
});

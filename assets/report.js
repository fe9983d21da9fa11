// What a report does, in the page and in a file alike. The listeners are on the document, and all
// state is in the elements, so a report that Gradio draws later needs no setting up.
(() => {
  if (window.summlabReports) return;

  const PAGE = 20;
  const VOTES = "summlab-votes";
  const CORRECTIONS = "summlab-corrections";
  const VISITOR = "summlab-visitor";

  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const on = (type, selector, act) =>
    document.addEventListener(type, (event) => {
      const element = event.target.closest?.(`.report ${selector}`);
      if (element) act(element, element.closest(".report"), event);
    }, true);
  const make = (name, text, ...children) => {
    const element = Object.assign(document.createElement(name), { textContent: text });
    element.append(...children);
    return element;
  };
  // The HTML that waits in a <noscript>. The server has escaped every text in it.
  const later = (parent) => parent.querySelector(":scope > noscript").innerHTML;
  const parsed = (html) => Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const wilson = (wins, n) => {
    const [z, share] = [1.959964, wins / n];
    const reach = z * Math.sqrt((share * (1 - share)) / n + z ** 2 / (4 * n ** 2));
    return [-reach, reach].map((end) => Math.max(0, (100 * (share + z ** 2 / (2 * n) + end)) / (1 + z ** 2 / n)));
  };
  const download = (name, rows) => {
    const file = new Blob(rows.map((row) => `${JSON.stringify(row)}\n`));
    Object.assign(make("a", ""), { href: URL.createObjectURL(file), download: name }).click();
  };

  const unsaved = {}; // what the browser refuses to store
  const load = (name, otherwise) => {
    try {
      return unsaved[name] ?? JSON.parse(localStorage.getItem(name)) ?? otherwise;
    } catch {
      return otherwise;
    }
  };
  const store = (name, value) => {
    try {
      localStorage.setItem(name, JSON.stringify(value));
    } catch {
      unsaved[name] = value;
    }
  };

  // Copied spans and their sources

  const light = (copy) => {
    const comparison = copy.closest(".comparison");
    const [start, end] = [Number(copy.dataset.start), Number(copy.dataset.end)];
    for (const origin of all(comparison, ".origin")) {
      const offset = Number(origin.dataset.start);
      origin.classList.toggle("lit", start <= offset && offset < end);
    }
    return comparison.querySelector(".origin.lit");
  };
  const follow = (copy) => {
    const origin = light(copy);
    const source = origin.closest(".source");
    source.scrollTop = origin.offsetTop - source.clientHeight / 3;
    source.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const COPY = ".copied[data-start]";
  on("mouseover", COPY, light);
  on("focusin", COPY, light);
  on("click", COPY, follow);
  on("keydown", COPY, (copy, _, event) => event.key === "Enter" && follow(copy));

  on("click", "button.copy", async (button) => {
    const summary = button.closest(".card").querySelector(".summary");
    try {
      await navigator.clipboard.writeText(summary.textContent);
      button.textContent = "Copied";
    } catch {
      // Pages without HTTPS have no clipboard.
      getSelection().selectAllChildren(summary);
      button.textContent = "Press Ctrl+C";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });

  // What a figure means

  const explain = (term, report) => {
    const entry = report.querySelector(`[data-defines="${CSS.escape(term.dataset.term)}"]`);
    if (entry) term.parentElement.dataset.tip = entry.textContent;
  };
  on("mouseover", "[data-term]", explain);
  on("focusin", "[data-term]", explain);

  // Rows

  const control = (browser, name) => browser.querySelector(`.controls [name="${name}"]`);
  const chosen = (browser, name) => control(browser, name)?.value ?? "";
  const entities = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'" };
  const searchable = new WeakMap();
  const textOf = (row) => {
    const html = later(row);
    if (searchable.get(row)?.html !== html) {
      const text = html
        .replace(/<p class="legend">.*?<\/p>|<dl.*?<\/dl>|<(h3|button|label).*?<\/\1>|<[^>]*>/gs, "")
        .replace(/&[#\w]+;/g, (entity) => entities[entity] ?? entity);
      searchable.set(row, { html, text: `${row.dataset.id} ${text}`.toLowerCase() });
    }
    return searchable.get(row).text;
  };

  const refresh = (browser, count = PAGE) => {
    const measure = chosen(browser, "sort");
    const digits = Number(control(browser, "sort")?.selectedOptions[0]?.dataset.digits ?? 1);
    const [first, second] = (chosen(browser, "series") || "0").split("-");
    const sign = chosen(browser, "order") === "descending" ? -1 : 1;
    const tags = [chosen(browser, "filter"), chosen(browser, "slice")].filter(Boolean);
    const search = chosen(browser, "search").trim().toLowerCase();
    const show = (value) => (value == null ? "" : value.toFixed(digits));

    const entries = all(browser, ".row").map((row) => {
      const scores = JSON.parse(row.dataset.values)[measure] ?? [];
      const [ours, theirs] = [scores[first], second ? scores[second] : 0];
      const position = Number(row.dataset.position);
      const key = !measure ? position : ours == null || theirs == null ? null : ours - theirs;
      const fits = tags.every((tag) => row.dataset.tags.split(" ").includes(tag));
      return { row, scores, key, position, fits: fits && (!search || textOf(row).includes(search)) };
    });
    // Rows without the score go last, in either order.
    const found = entries
      .filter((entry) => entry.fits)
      .sort((a, b) => (a.key === null) - (b.key === null) || sign * (a.key - b.key) || a.position - b.position);
    const shown = found.slice(0, count);
    const wanted = new Set(shown.map((entry) => entry.row));
    for (const { row } of entries) row.classList.toggle("beyond", !wanted.has(row));
    for (const { row, scores, key } of shown) {
      const labels = all(row, ":scope > summary .score");
      labels.forEach((label, series) => (label.textContent = show(scores[series])));
      const gap = measure && key !== null && (second || !labels.length);
      row.querySelector(".gap").textContent = gap ? `${second ? "gap " : ""}${show(key)}` : "";
    }
    browser.querySelector(".rows").prepend(...wanted);
    browser.querySelector(".more").hidden = found.length <= count;
    const [some, every] = [found, entries].map((list) => list.length.toLocaleString("en"));
    browser.querySelector(".count").textContent = `${some} of ${every} rows. Select one to open it.`;
    return shown;
  };

  on("input", ".controls [name]", (input) => refresh(input.closest(".browser")));
  on("click", ".browser .more", (button) => {
    const browser = button.closest(".browser");
    const count = all(browser, ".row:not(.beyond)").length;
    refresh(browser, count + PAGE)[count]?.row.firstElementChild.focus();
  });
  on("click", "button.opener", (button, report) => {
    const browser = report.querySelector(".browser");
    for (const ballot of all(report, ".ballot")) ballot.hidden = true;
    for (const [name, value] of Object.entries({ search: "", ...JSON.parse(button.dataset.show) })) {
      if (control(browser, name)) control(browser, name).value = value;
    }
    refresh(browser)[0]?.row.firstElementChild.focus({ preventScroll: true });
    browser.closest(".part").scrollIntoView();
  });
  on("toggle", "details.row", (row) => {
    if (!row.open || row.querySelector(":scope > .detail")) return;
    row.append(Object.assign(make("div", "", parsed(later(row))), { className: "detail" }));
    showCorrections(row);
  });

  on("click", "button.cell", (button) => {
    const heatmaps = button.closest(".heatmaps");
    for (const cell of all(heatmaps, "button.cell")) cell.setAttribute("aria-pressed", cell === button);
    const view = heatmaps.querySelector(".cell-view");
    view.replaceChildren(parsed(later(button.parentElement)));
    view.scrollIntoView({ block: "nearest" });
  });

  // Corrections. The browser keeps each with a digest of its document, so it holds in any report
  // that has the same text. The app's page redraws its figures by them, while a file cannot.

  const BOX = "[data-correction]";
  const correctionOf = (box) => JSON.parse(box.dataset.correction);
  const nameOf = (correction) => JSON.stringify([correction.id, correction.sentence, correction.document_digest]);
  const showCorrections = (root) => {
    const made = load(CORRECTIONS, {});
    for (const box of all(root, BOX)) {
      const [wanted, kept] = [correctionOf(box), made[nameOf(correctionOf(box))]];
      if (kept) box.checked = kept.supported === wanted.supported && kept.rejected === wanted.rejected;
    }
    return root;
  };
  const opened = (row) => showCorrections(row.querySelector(":scope > .detail") ?? parsed(later(row)));
  on("change", BOX, (box, report) => {
    const correction = correctionOf(box);
    const field = "rejected" in correction ? "rejected" : "supported";
    if (!box.checked) correction[field] = !correction[field];
    store(CORRECTIONS, { ...load(CORRECTIONS, {}), [nameOf(correction)]: correction });
    showCorrections(report);
    const signal = document.getElementById("corrections-changed");
    if (signal) return signal.click();
    const advice = "The figures here do not follow your marks. Export them, and run again with --corrections.";
    report.querySelector(".correcting .note").textContent = advice;
  });
  on("click", "button.export-corrections", (_, report) => {
    const made = new Map();
    for (const detail of all(report, "details.row").map(opened)) {
      const source = detail.querySelector(".source")?.textContent;
      // A box that was cleared takes back a correction that an earlier export holds.
      for (const box of all(detail, BOX).filter((box) => box.checked || box.defaultChecked)) {
        const name = nameOf(correctionOf(box));
        made.set(name, { ...(load(CORRECTIONS, {})[name] ?? correctionOf(box)), document: source });
      }
    }
    if (made.size) return download("corrections.jsonl", [...made.values()]);
    report.querySelector(".correcting .note").textContent = "There are no corrections yet.";
  });
  on("click", "button.keep", (_, report) => {
    const boxes = all(report, "details.row").flatMap((row) => all(opened(row), BOX));
    download("examples.jsonl", boxes.filter((box) => !box.checked).map((box) => JSON.parse(box.dataset.example)));
  });

  window.summlabReports = {
    // What the app's server is told of this browser. Its runs are kept under the token.
    visit() {
      const fresh = [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(16).padStart(8, "0"));
      store(VISITOR, load(VISITOR, fresh.join("")));
      return JSON.stringify({ token: load(VISITOR), corrections: Object.values(load(CORRECTIONS, {})) });
    },
    // The rows stay as they are, so that the one being read is still open.
    redraw(id, html) {
      if (html) document.querySelector(`#${id} .figures-part`)?.replaceChildren(parsed(html));
    },
  };

  // The blind vote. A vote names a row, and two systems with digests of their summaries, so it
  // counts in any report that has those very summaries.

  const readVotes = () => load(VOTES, []);
  const writeVotes = (votes) => store(VOTES, votes);
  const keyOf = ({ id, summaries }) => JSON.stringify([id, Object.entries(summaries).sort()]);
  const pairsIn = (report) => {
    const systems = JSON.parse(report.querySelector(".browser").dataset.series);
    const pairs = new Map();
    for (const row of all(report, ".row")) {
      const written = all(row, ".preview > div")
        .map((element, series) => ({ element, series, system: systems[series], digest: element.dataset.digest }))
        .filter((summary) => summary.digest);
      written.forEach((a, index) => {
        for (const b of written.slice(index + 1).filter((b) => b.digest !== a.digest)) {
          const summaries = Object.fromEntries([a, b].map((s) => [s.system, s.digest]));
          const vote = { format: 1, id: row.dataset.id, summaries };
          pairs.set(keyOf(vote), { vote, row, sides: [a, b] });
        }
      });
    }
    return pairs;
  };

  const drawTally = (report, pairs) => {
    const metric = report.querySelector('[name="sort"] option[data-better]:not([value="seconds"])');
    const tallies = new Map();
    for (const vote of readVotes().filter((vote) => pairs.has(keyOf(vote)))) {
      const { row, sides } = pairs.get(keyOf(vote));
      const names = sides.map((side) => side.system);
      const key = JSON.stringify(names);
      if (!tallies.has(key)) tallies.set(key, { names, wins: [0, 0], draws: 0, agreed: 0 });
      const [tally, winner] = [tallies.get(key), names.indexOf(vote.winner)];
      if (winner < 0) {
        tally.draws += 1;
        continue;
      }
      tally.wins[winner] += 1;
      const scores = JSON.parse(row.dataset.values)[metric?.value] ?? [];
      const lead = scores[sides[winner].series] - scores[sides[1 - winner].series];
      tally.agreed += lead * Number(metric?.dataset.better) > 0;
    }
    const lines = [...tallies.values()].map(({ names, wins, draws, agreed }) => {
      const [n, top] = [wins[0] + wins[1], Number(wins[1] > wins[0])];
      const [low, high] = wilson(wins[top], n);
      const share = `${((100 * wins[top]) / n).toFixed(0)}% [${low.toFixed(0)}, ${high.toFixed(0)}]`;
      const verdict =
        n < 10 || low <= 50 ? "Too few votes to tell." : `With ${share}, ${names[top]} is preferred.`;
      const beside = metric && n ? ` ${metric.textContent} agrees with ${agreed} of ${n}.` : "";
      return make("p", `${names[0]} ${wins[0]}, ${names[1]} ${wins[1]}, equal ${draws}. ${verdict}${beside}`);
    });
    report.querySelector(".tally").replaceChildren(...lines);
  };

  const ballots = new WeakMap();
  const offer = (report, pairs, again) => {
    const ballot = report.querySelector(".ballot");
    const done = new Set(readVotes().map(keyOf));
    const left = [...pairs].filter(([key]) => !done.has(key));
    const pair = again ?? left[Math.floor(Math.random() * left.length)]?.[1];
    ballot.hidden = !pair;
    if (!pair) return report.querySelector(".tally").append(make("p", "No pair of different summaries is left."));
    const sides = Math.random() < 0.5 ? pair.sides : [...pair.sides].reverse();
    ballots.set(ballot, { vote: pair.vote, sides });
    const source = parsed(later(pair.row)).querySelector(".source") ?? parsed(later(pair.row)).querySelector(".reference .prose-text");
    Object.assign(ballot.querySelector(".source"), { textContent: source?.textContent ?? "", scrollTop: 0 });
    all(ballot, ".choice").forEach((choice, side) => {
      choice.textContent = sides[side].element.querySelector(".prose-text").textContent;
    });
  };

  on("click", "[data-vote]", (button, report) => {
    const [action, pairs, votes] = [button.dataset.vote, pairsIn(report), readVotes()];
    const here = votes.filter((vote) => pairs.has(keyOf(vote)));
    if (action === "end") return (report.querySelector(".ballot").hidden = true);
    if (action === "export") {
      if (!here.length) return report.querySelector(".tally").replaceChildren(make("p", "There are no votes yet."));
      return download("votes.jsonl", here);
    }
    const undone = action === "undo" ? here.at(-1) : undefined;
    if (undone) writeVotes(votes.filter((vote) => vote !== undone));
    if (["0", "1", "draw"].includes(action)) {
      const { vote, sides } = ballots.get(report.querySelector(".ballot"));
      writeVotes([...votes, { ...vote, winner: sides[action]?.system ?? null, time: new Date().toISOString() }]);
    }
    drawTally(report, pairs);
    offer(report, pairs, undone && pairs.get(keyOf(undone)));
  });
})();

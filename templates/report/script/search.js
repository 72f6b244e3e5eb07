// A search of the whole run: in which turns a string was in view, and what `recall` would make of it.

class Search {
  // A line break matches either kind, since a text field cannot hold a carriage return.
  constructor(run, query, matchesCase) {
    Object.assign(this, { query, matchesCase });
    const source = query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/\r?\n/g, "\\r?\\n");
    this.pattern = new RegExp(source, matchesCase ? "g" : "gi");
    this.inText = run.texts.map((text) => text.search(this.pattern) >= 0);
  }

  offsetIn(text) {
    return Math.max(0, text.search(this.pattern));
  }

  isIn(part) {
    return this.inText[part.textNumber] || (part.kind === "calls" && part.label.search(this.pattern) >= 0);
  }
}

function inViewRow({ run, system: chosen, search }, system, firstTurn) {
  const anywhere = run.totals(system, ({ part }) => search.isIn(part));
  const original = run.totals(system, ({ part }) => search.isIn(part) && !isOurs(part));
  const strip = draw("svg", { viewBox: `0 0 ${run.turns} 1`, preserveAspectRatio: "none", "aria-hidden": true });
  const inNotes = anywhere.map((count, turn) => count && !original[turn]);
  const hidden = anywhere.map((count, turn) => !count && turn >= firstTurn);
  for (const [values, colour] of [[original, "results"], [inNotes, "notes"], [hidden, "alarm"]]) {
    for (const [first, last] of stretches(values)) {
      strip.append(draw("rect", { x: first, width: last - first + 1, height: 1, fill: `var(--${colour})` }));
    }
  }
  const links = (values) => turnLinks(values, { system: system.name });
  const where = anywhere.some(Boolean) ? ["in view in ", links(anywhere)] : "never in view";
  const how = inNotes.some(Boolean) && make("span", { class: "muted" }, "; only in a stub or notes in ", links(inNotes));
  const lost = hidden.some(Boolean) && make("span", {}, "; ", make("span", { class: "alarm" }, "hidden"), " in ", links(hidden));
  const name = make(system === chosen ? "b" : "span", {}, system.name);
  return make("div", { "data-system": system.name }, make("p", {}, name, ": ", where, lost, how), strip);
}

// `recall` first looks for its query, exactly as spelled, in every text that it has. Only that step can be done here,
// so the answer names the spelling for which it is certain.
function recallVerdict({ run, system, turn, search }) {
  if (!system.recalls) return ["none", `With ${system.name} there is no recall: what is not in view is lost.`];
  const holding = [...system.recalls].filter(([text]) => search.inText[text]);
  const now = holding.filter(([, since]) => since <= turn).map(([text]) => run.texts[text]);
  const at = `At turn ${turn + 1}, `;
  const closest = "It may still return passages with like words, which this page cannot work out.";
  if (!now.length) {
    const since = holding.reduce((first, [, since]) => Math.min(first, since), Infinity);
    const reason = holding.length
      ? ["It can from ", link({ turn: since + 1 }, `turn ${since + 1}`), ", when the conversation first has it."]
      : `It searches messages, calls and results, but not system text, thinking or contextkit's own notes. ${closest}`;
    return ["no", `${at}recall would not find this exact string. `, reason];
  }
  const typed = now.some((text) => text.includes(search.query));
  const spelling = typed ? search.query : now.at(-1).match(search.pattern)[0];
  if (spelling.length > run.recall.longestQuery) {
    return ["unknown", `${at}recall has this text, but refuses a query this long. Search for a part of it.`];
  }
  if (spelling.toLowerCase() === run.recall.reservedQuery) {
    return ["unknown", `${at}recall has this text, but takes these words as asking for the work in hand.`];
  }
  const count = now.filter((text) => text.includes(spelling)).length;
  return [
    "yes",
    `${at}recall would find it: `,
    make("code", {}, `recall(query=${JSON.stringify(spelling)})`),
    ` matches ${counted(count, "text")} exactly, and quotes ${count > 1 ? "as many as fit in one reply" : "it"}.`,
  ];
}

// The history's parts that hold the string, each with the first turn that could have seen it.
function holdersOf({ run, search }) {
  const holders = new Map();
  for (let turn = 0; turn <= run.turns; turn++) {
    for (const row of run.arrivals(turn)) {
      if (search.isIn(row.part) && !holders.has(row.part)) holders.set(row.part, { ...row, turn });
    }
  }
  return [...holders.values()];
}

function showFound(view) {
  const { run, search } = view;
  byId("found").hidden = !search;
  if (!search) return;
  byId("unsearched").hidden = !run.lacksSystemText;
  if (!run.parts.some((part) => search.isIn(part))) {
    refill(byId("in-view"), make("p", {}, `That text is nowhere in this run${search.matchesCase ? " with those capitals" : ""}.`));
    return refill(byId("holders"));
  }
  const holders = holdersOf(view);
  const key = { results: "in view in its own text", notes: "only in a stub or notes", alarm: "hidden" };
  refill(
    byId("in-view"),
    run.systems.map((system) => inViewRow(view, system, holders[0]?.turn ?? Infinity)),
    make("ul", { class: "legend" }, Object.entries(key).map(([colour, label]) => legendItem("■", `var(--${colour})`, label))),
  );
  const tagOf = (turn) => make("em", {}, turn < run.turns ? `from turn ${turn + 1}` : "after the last turn");
  const heading = make("h3", {}, "Where it comes from ", make("small", {}, counted(holders.length, "part")));
  const rows = holders.map((row) => ({ ...row, tag: tagOf(row.turn) }));
  refill(byId("holders"), rows.length > 0 && [heading, rowList(rows, "s", view)]);
}

function showRecall(view) {
  const [verdict, ...words] = view.search ? recallVerdict(view) : [""];
  refill(fill(byId("recall"), { "data-verdict": verdict }), words);
}

function listenForSearches() {
  const field = byId("query");
  field.oninput = () => go({ q: field.value }, { step: !place.q });
  byId("case").onchange = ({ target }) => go({ case: target.checked ? 1 : "" });
  field.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey) event.preventDefault();
    if (event.key === "Escape") go({ q: "" });
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || !view || place.id || event.target.matches("input, textarea")) return;
    event.preventDefault();
    field.focus();
  });
}

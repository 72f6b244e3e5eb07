// What a turn changed: why, what left the request, and what took its place.

const FATES = {
  quoted: "the same words are still in the request",
  "by id": "the request gives its id, by which recall reads it",
  "by search": "recall can search it, and the record may sum it up",
  reworded: "contextkit wrote it afresh; open it to see the lines that it no longer has, in red",
  gone: "not in the request, and recall does not search it",
};
const RECORD_TAGS = /^<\w+>|<\/\w+>\s*$/g;
const MOST_IDS = 12;
const SHORTEST_QUOTE_CHARS = 12; // a bare "ok" is in any request by chance

function reasonsOf({ run, system, turn }) {
  const { events, missed } = system.turns[turn];
  const alike = new Map();
  for (const event of events) {
    const key = [event.kind, event.reason, event.says].join();
    alike.set(key, { ...event, ids: [...(alike.get(key)?.ids ?? []), ...event.ids] });
  }
  const reasons = [...alike.values()].map(({ kind, reason, says, key, ids }) => {
    const links = ids.filter((id) => run.partWithId.has(id)).map((id) => link({ id }, make("code", {}, id)));
    return make(
      "li",
      {},
      make("b", {}, reason ? `${kind}: ${reason}` : kind),
      ` ${says} `,
      key && make("span", { class: "muted" }, "Policy key: ", make("code", {}, key), ". "),
      separated(links.slice(0, MOST_IDS), " "),
      links.length > MOST_IDS && ` and ${links.length - MOST_IDS} more`,
    );
  });
  const misses = missed.map(([text, found]) => {
    const outcome = system.recalls ? ` Asked for it, recall ${found ? "returned it" : "did not return it"}.` : "";
    const isInThinking = run.request(system, turn).some(({ part }) => part.label === "thinking" && part.text.includes(text));
    const where = isInThinking ? "in view only in the model's own thinking" : "not in view";
    return make("li", { class: "alarm" }, "The reply used ", link({ q: text, case: 1 }, text), `, which was ${where}.${outcome}`);
  });
  return [reasons, misses];
}

// A stub that leaves shares the fate of the result that it stood for.
function fateOf(shown, remaining, { run, system, turn }) {
  const cited = shown.kind === "stubs" ? [...shown.text.matchAll(ID)].map((id) => run.partWithId.get(id[1])) : [];
  const part = cited.find((each) => each?.kind === "results") ?? shown, text = part.text.trim();
  if (text.length >= SHORTEST_QUOTE_CHARS && remaining.includes(text)) return "quoted";
  if (system.recalls && remaining.includes(part.id)) return "by id";
  if (system.recalls?.get(part.textNumber) <= turn) return "by search";
  return system.recalls && (isOurs(part) || part.kind === "system") ? "reworded" : "gone";
}

// A stub stands beside the result that it replaces. All else that left stands beside all else that came.
function pairsOf({ left, came }) {
  const rest = { left: new Set(left), came: new Set(came) }, pairs = [];
  for (const stub of came.filter((row) => row.part.kind === "stubs")) {
    const answers = [...rest.left].filter(({ part }) => part.call === stub.part.call && part.kind !== "calls");
    const original = answers.find(({ part }) => stub.part.text.includes(part.id)) ?? answers.at(-1);
    if (!original) continue;
    pairs.push([[original], [stub]]);
    rest.left.delete(original);
    rest.came.delete(stub);
  }
  const others = [[...rest.left], [...rest.came]], haveStepsLeft = others[0].some(({ part }) => !isOurs(part));
  return haveStepsLeft ? [others, ...pairs] : [...pairs, others].filter((sides) => sides.flat().length);
}

function sidesOf(view) {
  const change = view.run.change(view.system, view.turn);
  const remaining = change.after.map((row) => row.part.text).join("\n");
  const tokensByFate = new Map();
  const tagged = (row) => {
    if (!row.part.text) return row; // such as a call with no arguments
    const fate = fateOf(row.part, remaining, view);
    tokensByFate.set(fate, (tokensByFate.get(fate) ?? 0) + row.tokens);
    const unseen = row.isUnseen && row.part.kind === "results" && make("em", {}, "never seen whole");
    const isLost = fate === "reworded" ? (line) => !remaining.includes(line.replace(RECORD_TAGS, "").trim()) : null;
    return { ...row, isLost, tag: [unseen, make("em", { "data-fate": fate, title: FATES[fate] }, fate)] };
  };
  const paired = pairsOf(change), [firstLeft = [], firstCame = []] = paired[0] ?? [];
  const replacement = firstCame.find(({ part }) => isOurs(part) && part.label !== "recall");
  const startOpen = [replacement, replacement?.part.kind === "stubs" && firstLeft[0]];
  const opened = (row) => ({ ...row, startsOpen: startOpen.includes(row) });
  const side = (name, rows, list) => {
    const none = make("p", { class: "hint" }, name === "left" ? "Added besides:" : "Nothing.");
    return make("div", { class: name }, rows.length ? rowList(rows, list, view) : none);
  };
  const pairs = paired.map(([left, came]) =>
    make("div", { class: "sides" }, side("left", left.map(opened).map(tagged), "l"), side("came", came.map(opened), "c")),
  );
  const heading = (title, rows) =>
    make("h3", {}, title, make("small", {}, ` ${counted(rows.length, "part")}, ${whole(tokensOf(rows))} tokens`));
  const share = (fate) =>
    make("li", {}, make("em", { "data-fate": fate }, fate), " ", make("b", {}, `${whole(tokensByFate.get(fate))} tokens:`), FATES[fate]);
  return [
    make("ul", { id: "fates", class: "legend" }, Object.keys(FATES).filter((fate) => tokensByFate.has(fate)).map(share)),
    make("div", { class: "sides" }, heading("What left", change.left), heading("What replaced it", change.came)),
    pairs,
  ];
}

function showChange(view) {
  const isChanged = isChange(view.system.turns[view.turn]), number = view.turn + 1;
  refill(byId("change-title"), isChanged ? `What turn ${number} changed` : `Nothing left the request at turn ${number}`);
  refill(byId("why"), reasonsOf(view));
  refill(byId("sides"), isChanged && sidesOf(view));
}

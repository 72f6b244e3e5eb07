// What a turn changed: why, what left the request, and what took its place.

const FATES = {
  quoted: "the same words are still in the request",
  "by id": "the request gives its id, by which recall reads it",
  "by search": "recall can search it, and the record may sum it up",
  reworded: "contextkit wrote it afresh; open it to see the lines that it no longer has, in red",
  gone: "the model cannot get it back",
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

function fateOf(part, remaining, { system, turn }) {
  const text = part.text.trim();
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
  return rest.left.size || rest.came.size ? [[[...rest.left], [...rest.came]], ...pairs] : pairs;
}

function sidesOf(view) {
  const change = view.run.change(view.system, view.turn);
  const remaining = change.after.map((row) => row.part.text).join("\n");
  const fates = new Set();
  const tagged = (row) => {
    const fate = fateOf(row.part, remaining, view);
    fates.add(fate);
    const unseen = row.isUnseen && row.part.kind === "results" && make("em", {}, "never seen whole");
    const isLost = fate === "reworded" ? (line) => !remaining.includes(line.replace(RECORD_TAGS, "").trim()) : null;
    return { ...row, isLost, tag: [unseen, make("em", { "data-fate": fate, title: FATES[fate] }, fate)] };
  };
  const notes = change.came.filter(({ part }) => part.kind === "notes" && !part.call);
  const opened = (row) => ({ ...row, startsOpen: row === (notes[0] ?? change.came.find(({ part }) => isOurs(part))) });
  const side = (name, rows, list) =>
    make("div", { class: name }, rows.length ? rowList(rows, list, view) : make("p", { class: "hint" }, "Nothing."));
  const pairs = pairsOf(change).map(([left, came]) =>
    make("div", { class: "sides" }, side("left", left.map(tagged), "l"), side("came", came.map(opened), "c")),
  );
  const heading = (title, rows) =>
    make("h3", {}, title, make("small", {}, ` ${counted(rows.length, "part")}, ${whole(tokensOf(rows))} tokens`));
  const key = Object.keys(FATES).filter((fate) => fates.has(fate));
  return [
    make("div", { class: "sides" }, heading("What left", change.left), heading("What replaced it", change.came)),
    pairs,
    make("ul", { class: "legend" }, key.map((fate) => make("li", {}, make("em", { "data-fate": fate }, fate), ` ${FATES[fate]}`))),
  ];
}

function showChange(view) {
  const isChanged = isChange(view.system.turns[view.turn]), number = view.turn + 1;
  refill(byId("change-title"), isChanged ? `What turn ${number} changed` : `Nothing left the request at turn ${number}`);
  refill(byId("why"), reasonsOf(view));
  refill(byId("sides"), isChanged && sidesOf(view));
}

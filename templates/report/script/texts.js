// Showing texts: as rows that open, with each id a link and each match marked.

const ID = /(?<![0-9a-f])([0-9a-f]{12})(?:[0-9a-f]{52})?(?![0-9a-f])/g;
const PREVIEW_CHARS = 200;
const FIRST_SHOWN_CHARS = 100_000;
const FIRST_SHOWN_ROWS = 400;
const MOST_MARKS = 2000;
const MOST_STRETCHES = 12;

function marked(text, pattern) {
  const nodes = [];
  let end = 0;
  for (const match of pattern ? text.matchAll(pattern) : []) {
    nodes.push([text.slice(end, match.index), make("mark", {}, match[0])]);
    end = match.index + match[0].length;
    if (nodes.length === MOST_MARKS) break;
  }
  return [nodes, text.slice(end)];
}

// A match may run across an id, so the two are laid over the same text rather than nested.
function decorated(text, { run, search }) {
  const pieces = marked(text, search?.pattern).flat(Infinity).filter(Boolean);
  const ids = [...text.matchAll(ID)].filter((match) => run.partWithId.has(match[1]));
  let offset = 0, next = 0;
  return pieces.map((piece) => {
    const start = offset, stop = (offset += (piece.textContent ?? piece).length), nodes = [];
    for (let at = start; at < stop; ) {
      const id = ids[next], idStop = id && id.index + id[0].length, isInId = id && id.index <= at;
      const end = Math.min(stop, isInId ? idStop : (id?.index ?? stop));
      nodes.push(isInId ? link({ id: id[1] }, text.slice(at, end)) : text.slice(at, end));
      if (end === idStop) next++;
      at = end;
    }
    return piece.textContent ? refill(piece, nodes) : nodes;
  });
}

function withLostLines(text, view, isLost) {
  return text.split(/(?<=\n)/).map((line) => (isLost(line) ? make("del", {}, decorated(line, view)) : decorated(line, view)));
}

// A very long text opens at the stretch that was searched for, since laying it all out takes seconds.
function textBox(text, view, isLost = null) {
  const box = make("pre", { tabindex: 0 });
  const start = text.length > FIRST_SHOWN_CHARS ? Math.max(0, (view.search?.offsetIn(text) ?? 0) - 2000) : 0;
  const shown = text.slice(start, start + FIRST_SHOWN_CHARS);
  const laidOut = (text) => (isLost ? withLostLines(text, view, isLost) : decorated(text, view));
  const showAll = () => refill(box, laidOut(text)).focus();
  const offer = () => make("button", { click: showAll }, `Show all ${whole(text.length)} characters`);
  fill(box, {}, start > 0 && offer(), laidOut(shown), start + shown.length < text.length && offer());
  requestAnimationFrame(() => (box.scrollTop = (box.querySelector("mark")?.offsetTop ?? 0) - 60));
  return box;
}

function previewOf(text, search) {
  const start = Math.max(0, (search?.offsetIn(text) ?? 0) - 20);
  return [start > 0 && "…", marked(text.slice(start, start + PREVIEW_CHARS), search?.pattern)];
}

// `list` names the list in the address. A row that starts open is named there once it has been closed.
function rowOf({ part, tokens, tag, isLost, startsOpen = false }, list, view) {
  const key = `${list}${part.number}`;
  const heading = make(
    "summary",
    { tabindex: -1 },
    make("b", { title: part.label }, marked(part.label, part.kind === "calls" && view.search?.pattern)),
    make("span", {}, previewOf(part.text, view.search)),
    tag,
    tokens !== undefined && make("i", { title: "tokens" }, whole(tokens)),
  );
  const row = make("details", { "data-kind": part.kind, style: `border-color:var(--${part.kind})` }, heading);
  const load = () => row.children[1] ?? row.append(textBox(part.text, view, isLost));
  heading.addEventListener("click", () => {
    load();
    noteOpen(key, row.open === startsOpen);
  });
  row.open = openRows().has(key) !== startsOpen;
  if (row.open) load();
  return row;
}

// A list is one stop for Tab, however long it is. The arrow keys move within it.
function rowList(rows, list, view) {
  const element = make("div", { class: "rows", keydown: moveInList });
  const rowsFrom = (start, stop) => rows.slice(start, stop).map((row) => rowOf(row, list, view));
  const open = openRows();
  const shown = Math.max(FIRST_SHOWN_ROWS, rows.findLastIndex((row) => open.has(`${list}${row.part.number}`)) + 1);
  const showRest = (event) => {
    event.target.remove();
    fill(element, {}, rowsFrom(shown)).children[shown].firstChild.focus();
  };
  fill(element, {}, rowsFrom(0, shown));
  fill(element, {}, rows.length > shown && make("button", { click: showRest }, `Show ${whole(rows.length - shown)} more`));
  element.querySelector("summary")?.setAttribute("tabindex", 0);
  return element;
}

function moveInList(event) {
  const headings = [...event.currentTarget.querySelectorAll("summary")], at = headings.indexOf(event.target);
  const next = headings[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: headings.length - 1 }[event.key]];
  if (at < 0 || !next) return;
  event.preventDefault();
  for (const heading of headings) heading.tabIndex = heading === next ? 0 : -1;
  next.focus();
}

function turnLinks(values, changes = {}) {
  const found = stretches(values);
  const links = found.slice(0, MOST_STRETCHES).map(([first, last]) =>
    link({ ...changes, turn: first + 1 }, first === last ? `${first + 1}` : `${first + 1}–${last + 1}`),
  );
  const noun = values.filter(Boolean).length === 1 ? "turn " : "turns ";
  return [noun, separated(links, ", "), found.length > links.length && ` and ${found.length - links.length} more stretches`];
}

function showOriginal(view) {
  const dialog = byId("original"), part = view?.run.partWithId.get(place.id);
  if (!part) return dialog.close();
  const shown = view.run.totals(view.system, (row) => row.part.id === part.id);
  const where = shown.some(Boolean) ? ["In view whole in ", turnLinks(shown, { id: "" }), "."] : "Never in view whole.";
  refill(byId("original-title"), make("code", {}, part.id), ` ${part.label}`);
  refill(byId("original-body"), make("p", { class: "hint" }, where), textBox(part.text, view));
  if (!dialog.open) dialog.showModal();
  byId("close").focus();
}

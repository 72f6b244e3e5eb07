// Shows the place. Each region is drawn again only when what it depends on has changed, so that focus, scrolling and
// open texts survive everything else.

let view = null; // the run, system, turn and search on show, or null for the table of runs
let loaded = {};
const drawnFrom = new Map();

function redraw(region, ...inputs) {
  const last = drawnFrom.get(region);
  if (last && inputs.every((input, at) => input === last[at])) return;
  drawnFrom.set(region, inputs);
  region(view);
}

const chosenRun = () => byId(byId("runs") ? `run-${Number(place.run)}` : "run-1");

async function load(template) {
  const mine = (loaded = { template });
  try {
    mine.run = await Run.unpack(template.dataset.packed);
  } catch (error) {
    document.body.ariaBusy = false;
    byId("failure").hidden = false;
    return refill(byId("failure"), `The turns cannot be read (${error.message}). Use a newer browser, or write the report again.`);
  }
  show();
}

function viewOf(run) {
  const turn = Math.trunc(Number(place.turn)) || openingTurn(run) + 1, query = place.q.trim();
  const matchesCase = Boolean(place.case);
  const isSameSearch = view?.run === run && view.search?.query === query && view.search.matchesCase === matchesCase;
  return {
    run,
    system: run.systems.find(({ name }) => name === place.system) ?? run.systems[0],
    turn: Math.max(1, Math.min(run.turns, turn)) - 1,
    search: isSameSearch ? view.search : query ? new Search(run, query, matchesCase) : null,
  };
}

function showRun({ run }) {
  const { dataset, content } = loaded.template;
  refill(byId("run-name"), dataset.name, make("small", {}, ` ${dataset.about}`));
  for (const slot of content.cloneNode(true).querySelectorAll("[data-slot]")) {
    byId("run").querySelector(`[data-slot=${slot.dataset.slot}]`).replaceWith(slot);
  }
  for (const cell of byId("run").querySelectorAll("[data-hidden-by]")) {
    const text = cell.textContent, system = run.systems.find(({ name }) => name === cell.dataset.hiddenBy);
    const turn = system.turns.findIndex(({ missed }) => missed.some(([hidden]) => hidden === text)) + 1;
    refill(cell, fill(link({ q: text, case: 1, system: system.name, turn }, text), { click: () => byId("query").focus() }));
  }
  refill(byId("systems"), run.systems.map(({ name }) => make("button", { click: () => go({ system: name }) }, name)));
}

function showSystem(view) {
  [...byId("systems").children].forEach((button, at) => (button.ariaPressed = view.run.systems[at] === view.system));
  drawTimeline(view);
  drawCost(view);
}

// After a move between the table and a run, the keyboard goes on from where the reader now is.
function showPage() {
  const left = byId("run").dataset.shown;
  byId("overview").hidden = Boolean(view);
  byId("run").hidden = !view;
  byId("run").dataset.shown = view ? Number(place.run) : "";
  document.title = `${view ? `${loaded.template.dataset.name} - ` : ""}contextkit report`;
  if (view && left !== undefined) byId("run-name").focus();
  else if (!view && left) document.querySelector(`#runs [data-run="${left}"] a`)?.focus();
}

function show() {
  const template = chosenRun();
  if (template && template !== loaded.template) load(template);
  const isWaiting = Boolean(template && !loaded.run);
  if (!isWaiting) {
    view = template && viewOf(loaded.run);
    showRegions();
  }
  document.body.ariaBusy = isWaiting;
}

function showRegions() {
  const { run, system, turn, search } = view ?? {};
  if (byId("runs")) redraw(sortRuns, place.sort);
  redraw(showPage, run);
  redraw(showOriginal, run, system, search, place.id);
  if (!view) return;
  if (byId("query").value !== place.q) byId("query").value = place.q;
  byId("case").checked = Boolean(place.case);
  redraw(showRun, run);
  redraw(showSystem, system, byId("timeline").clientWidth);
  for (const region of [showStepper, showChange, showRequest, showRecall]) redraw(region, system, turn, search);
  redraw(showFound, system, search);
  for (const chart of ["timeline", "cost"]) byId(chart).point(turn);
}

function followAddress() {
  const { open } = place;
  readAddress();
  if (place.open !== open) for (const region of [showChange, showRequest, showFound]) drawnFrom.delete(region);
  show();
}

if (byId("runs")) listenToRuns();
listenForTurns();
listenForSearches();
byId("close").onclick = () => go({ id: "" });
byId("original").oncancel = () => go({ id: "" });
byId("original").onclick = (event) => event.target === event.currentTarget && go({ id: "" });
addEventListener("popstate", followAddress);
new ResizeObserver(() => view && requestAnimationFrame(show)).observe(byId("timeline"));
followAddress();

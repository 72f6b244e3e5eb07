// One turn: the controls that choose it, its request and its reply.

function goToTurn(turn, options) {
  go({ turn: Math.max(0, Math.min(view.run.turns - 1, Math.trunc(turn))) + 1 }, options);
}

const rewriteBefore = ({ system, turn }) => system.turns.findLastIndex((each, at) => at < turn && isRewrite(each));
const rewriteAfter = ({ system, turn }) => system.turns.findIndex((each, at) => at > turn && isRewrite(each));

// The first turn at which steps left, since that is what a reader has come to see.
function openingTurn({ systems: [{ turns }] }) {
  const compaction = turns.findIndex((turn) => /^(compacted|reset)/.test(turn.rewrite));
  return [compaction, turns.findIndex(isRewrite), turns.length - 1].find((turn) => turn >= 0);
}

function showStepper(view) {
  const { run, system, turn } = view, { tokens, cached } = system.turns[turn];
  fill(byId("turn"), { max: run.turns }).value = turn + 1;
  fill(byId("timeline"), { "aria-valuemax": run.turns, "aria-valuenow": turn + 1 });
  refill(byId("turns"), `of ${whole(run.turns)}`);
  refill(byId("size"), `${whole(tokens)} tokens, ${Math.round((100 * cached) / tokens)}% from the cache`);
  // A button that was really disabled would drop the keyboard's focus.
  fill(byId("previous"), { "aria-disabled": rewriteBefore(view) < 0 });
  fill(byId("next"), { "aria-disabled": rewriteAfter(view) < 0 });
}

function showRequest(view) {
  const { run, system, turn, search } = view;
  const all = run.request(system, turn), rows = search ? all.filter((row) => search.isIn(row.part)) : all;
  let note = `The whole request at turn ${turn + 1}, in order, with each part's size in tokens.`;
  if (search && rows.length) note = `That text is in ${rows.length} of this request's ${counted(all.length, "part")}. `;
  else if (search) note = "That text is not in this request. ";
  refill(byId("request-note"), note, search && link({ q: "" }, "Show the whole request"));
  refill(byId("request"), rowList(rows, "r", view));
  refill(byId("reply"), rowList(run.reply(turn), "a", view));
}

function listenForTurns() {
  for (const [id, find] of [["previous", rewriteBefore], ["next", rewriteAfter]]) {
    byId(id).onclick = () => find(view) >= 0 && goToTurn(find(view));
  }
  byId("turn").onchange = ({ target }) => {
    if (target.value) goToTurn(target.value - 1);
    target.value = view.turn + 1;
  };
  byId("timeline").onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity }[event.key];
    if (!by || event.altKey || event.metaKey) return; // with those, an arrow means Back or Forward
    event.preventDefault();
    goToTurn(view.turn + by, { step: false });
  };
}

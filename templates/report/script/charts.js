// The two charts: what the context is made of, and what it costs. Each has a column for every turn.

const MARKS = {
  reset: { lane: 0, glyph: "◆", colour: "var(--notes)", label: "reset" },
  compacted: { lane: 0, glyph: "▼", colour: "var(--notes)", label: "compacted" },
  truncated: { lane: 0, glyph: "▼", colour: "var(--alarm)", label: "truncated" },
  offloaded: { lane: 1, glyph: "●", colour: "var(--stubs)", label: "results stubbed" },
  masked: { lane: 1, glyph: "·", colour: "var(--stubs)", label: "results masked" },
  shaped: { lane: 1, glyph: "▪", colour: "var(--stubs)", label: "result shortened" },
  cut: { lane: 1, glyph: "▲", colour: "var(--stubs)", label: "cut to fit" },
  suppressed: { lane: 1, glyph: "○", colour: "var(--muted)", label: "rewrite held back" },
  missed: { lane: 2, glyph: "×", colour: "var(--alarm)", label: "needed something hidden" },
  own: { lane: 2, glyph: "▽", colour: "var(--muted)", label: "the recorded agent compacted" },
};
const BASELINE_COLOURS = new Map([["full history", "system"], ["truncation", "stubs"], ["masking", "user"]]);
const POLICY_COLOURS = ["notes", "assistant", "results", "alarm", "ink"];

const brief = (value) => value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const money = (value) => `$${value.toFixed(value >= 1 || !value ? 2 : value >= 0.1 ? 3 : 4)}`;
const legendItem = (glyph, colour, label) => make("li", {}, make("b", { style: `color:${colour}` }, glyph), label);
const highestOf = (values) => values.reduce((highest, value) => Math.max(highest, value), 0);

function ticks(highest, count) {
  const unit = 10 ** Math.floor(Math.log10(highest / count));
  const step = unit * [1, 2, 5, 10].find((size) => highest / (size * unit) <= count);
  return Array.from({ length: Math.floor(highest / step) + 1 }, (_, at) => at * step);
}

// Axes, and a cursor that follows clicks and drags.
function frame(holder, turns, { height, top, highest, label }) {
  const width = holder.clientWidth, left = 50, bottom = height - 22;
  const column = (width - left - 12) / turns;
  const x = (turn) => left + column * turn;
  const y = (value) => bottom - ((bottom - top) * value) / highest;
  const svg = draw("svg", { width, height, "aria-hidden": true });
  for (const value of ticks(highest, 5)) {
    svg.append(
      draw("line", { x1: left, x2: x(turns), y1: y(value), y2: y(value), stroke: "var(--line)" }),
      draw("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label(value)),
    );
  }
  svg.append(draw("text", { x: left - 14, y: height - 5, "text-anchor": "end" }, "turn"));
  for (const turn of ticks(turns, Math.max(2, width / 90)).filter((turn) => turn && Number.isInteger(turn))) {
    svg.append(draw("text", { x: x(turn - 0.5), y: height - 5, "text-anchor": "middle" }, `${turn}`));
  }
  const cursor = draw("line", { y1: top, y2: bottom, stroke: "var(--ink)", "pointer-events": "none" });
  holder.point = (turn) => svg.append(fill(cursor, { x1: x(turn + 0.5), x2: x(turn + 0.5) }));
  const choose = (event) => {
    const under = Math.floor((event.clientX - svg.getBoundingClientRect().left - left) / column);
    goToTurn(Number(event.target.dataset.turn ?? under), { step: event.type === "pointerdown" });
  };
  fill(svg, { pointerdown: choose, pointermove: (event) => event.buttons && choose(event) });
  refill(holder, svg);
  return { svg, x, y };
}

function marksOf(run, turn, at) {
  const marks = new Map(turn.events.filter(({ kind }) => kind in MARKS).map(({ kind, says }) => [kind, says]));
  if (turn.missed.length) marks.set("missed", `The reply used ${turn.missed.map(([text]) => text).join(", ")}.`);
  if (run.ownCompactions.includes(at)) marks.set("own", "The recorded agent compacted its own history here.");
  return marks;
}

function drawTimeline({ run, system }) {
  const peak = highestOf(system.turns.map((turn) => turn.tokens));
  const showsWindow = run.window < 3 * peak;
  const highest = 1.04 * Math.max(peak, showsWindow ? run.window : 1);
  const { svg, x, y } = frame(byId("timeline"), run.turns, { height: 250, top: 48, highest, label: brief });
  const edge = (levels) => levels.flatMap((level, at) => [`${x(at)},${y(level)}`, `${x(at + 1)},${y(level)}`]);
  const legend = [];
  let floor = system.turns.map(() => 0);
  for (const [kind, label] of Object.entries(KINDS)) {
    const sizes = run.totals(system, (row) => (row.part.kind === kind ? row.tokens : 0));
    if (!sizes.some(Boolean)) continue;
    const roof = floor.map((level, at) => level + sizes[at]);
    const points = [...edge(roof), ...edge(floor).reverse()].join(" ");
    svg.append(draw("polygon", { points, fill: `var(--${kind})` }, draw("title", {}, label)));
    legend.push(legendItem("■", `var(--${kind})`, label));
    floor = roof;
  }
  if (showsWindow) {
    const level = y(run.window), dashes = { stroke: "var(--muted)", "stroke-dasharray": "5 4" };
    svg.append(
      draw("line", { x1: x(0), x2: x(run.turns), y1: level, y2: level, ...dashes }),
      draw("text", { x: x(0) + 4, y: level - 4, class: "window" }, `window, ${whole(run.window)} tokens`),
    );
  }
  const used = new Set();
  system.turns.forEach((turn, at) => {
    for (const [kind, says] of marksOf(run, turn, at)) {
      const { lane, glyph, colour } = MARKS[kind];
      const spot = { x: x(at + 0.5), y: 11 + 13 * lane, "data-turn": at, class: "mark", style: `fill:${colour}` };
      svg.append(draw("text", spot, glyph, draw("title", {}, `Turn ${at + 1}: ${says}`)));
      used.add(kind);
    }
  });
  const marks = Object.entries(MARKS).filter(([kind]) => used.has(kind));
  refill(byId("legend"), legend, marks.map(([, { glyph, colour, label }]) => legendItem(glyph, colour, label)));
}

function drawCost({ run, system }) {
  const lines = run.systems.map(({ turns }) => {
    let total = 0;
    return [0, ...turns.map((turn) => (total += turn.cost * (run.price || 1)))];
  });
  const highest = 1.04 * highestOf(lines.map((line) => line.at(-1))) || 1;
  const label = run.price ? (value) => `$${brief(value)}` : brief;
  const { svg, x, y } = frame(byId("cost"), run.turns, { height: 190, top: 8, highest, label });
  const legend = run.systems.map((each, at) => {
    const colour = `var(--${BASELINE_COLOURS.get(each.name) ?? POLICY_COLOURS[at % POLICY_COLOURS.length]})`;
    const points = lines[at].map((cost, turn) => `${x(turn)},${y(cost)}`).join(" ");
    svg.append(draw("polyline", { points, fill: "none", stroke: colour, "stroke-width": each === system ? 3 : 1.5 }));
    const total = lines[at].at(-1);
    return legendItem("━", colour, `${each.name} ${run.price ? money(total) : brief(total)}`);
  });
  refill(byId("cost-legend"), legend, !run.price && make("li", {}, "in tokens at the plain price"));
}

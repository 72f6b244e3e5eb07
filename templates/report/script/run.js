// One run's data, and the questions that can be asked of it. Turns count from 0 here, and from 1 for the reader.

const KINDS = {
  system: "system text and tools",
  notes: "contextkit's record and notes",
  user: "user",
  assistant: "assistant",
  calls: "tool calls",
  stubs: "stubs and shortened results",
  results: "tool results",
};
const REWRITING_EVENTS = ["cut", "offloaded", "compacted", "reset", "truncated", "masked"];

const isOurs = (part) => ["notes", "stubs", "stored"].includes(part.kind);
const isRewrite = (turn) => Boolean(turn.rewrite) || turn.events.some(({ kind }) => REWRITING_EVENTS.includes(kind));
const isChange = (turn) => isRewrite(turn) || turn.events.some(({ kind }) => kind === "shaped");
const tokensOf = (rows) => sum(rows, (row) => row.tokens);

class Run {
  static async unpack(packed) {
    const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Run(await new Response(stream).json());
  }

  // A message is a list of rows, and a row is a part with its size in that message.
  constructor(data) {
    Object.assign(this, data);
    this.turns = data.replies.length;
    this.parts = data.parts.map(([kind, label, textNumber, id, call], number) => (
      { number, kind, label, id, call, textNumber, text: data.texts[textNumber] }
    ));
    this.messages = data.messages.map((rows) => rows.map(([part, tokens]) => ({ part: this.parts[part], tokens })));
    this.partWithId = new Map(this.parts.toReversed().map((part) => [part.id, part]));
    for (const system of this.systems) system.recalls &&= new Map(system.recalls);
  }

  rowsOf(messages) {
    return messages.flatMap((message) => this.messages[message]);
  }

  // Each turn holds only its changes, so a request is rebuilt from the start.
  request(system, turn) {
    const messages = [];
    for (const { kept, added } of system.turns.slice(0, turn + 1)) {
      messages.length = kept;
      for (const message of added) messages.push(message);
    }
    return this.rowsOf(messages);
  }

  reply(turn) {
    return this.rowsOf(this.history.slice(...this.replies[turn]));
  }

  // What the history gained since the turn before. One past the last turn, all that is left of it.
  arrivals(turn) {
    return this.rowsOf(this.history.slice(this.replies[turn - 1]?.[0] ?? 0, this.replies[turn]?.[0]));
  }

  // For each turn, the sum of something over its request's rows.
  totals(system, valueOf) {
    const running = [0];
    return system.turns.map(({ kept, added }) => {
      running.length = kept + 1;
      for (const message of added) running.push(running.at(-1) + sum(this.messages[message], valueOf));
      return running.at(-1);
    });
  }

  // What the request would have been if left alone, against what it was.
  change(system, turn) {
    const earlier = this.request(system, turn - 1), arrivals = this.arrivals(turn);
    const before = [...earlier, ...arrivals], after = this.request(system, turn);
    const counts = (row) => turn > 0 || row.part.kind !== "system"; // no request came before to compare these with
    const unseen = new Set(arrivals);
    const left = without(before, after).filter(counts).map((row) => ({ ...row, isUnseen: unseen.has(row) }));
    return { after, left, came: without(after, before).filter(counts) };
  }
}

// Of equal parts, the newest are taken to have stayed.
function without(rows, others) {
  const spare = new Map();
  for (const { part } of others) spare.set(part, (spare.get(part) ?? 0) + 1);
  const isExtra = ({ part }) => spare.set(part, (spare.get(part) ?? 0) - 1).get(part) < 0;
  return rows.toReversed().filter(isExtra).reverse();
}

// The stretches of turns for which something holds, as [first, last].
function stretches(values) {
  const found = [];
  values.forEach((value, turn) => {
    if (value && values[turn - 1]) found.at(-1)[1] = turn;
    else if (value) found.push([turn, turn]);
  });
  return found;
}

// The reader's place. It lives in the address, and everything on the page follows from it.

const PLACE_KEYS = ["sort", "run", "system", "turn", "q", "case", "id", "open"];
let place = {};

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  place = Object.fromEntries(PLACE_KEYS.map((key) => [key, fields.get(key) ?? ""]));
}

function addressWith(changes) {
  const fields = Object.entries({ ...place, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`;
}

// A step is something for Back to undo. Typing and dragging only amend the last one.
function go(changes, { step = true } = {}) {
  const address = addressWith(changes);
  if (address === addressWith({})) return;
  for (const [key, value] of Object.entries(changes)) place[key] = String(value);
  show();
  history[step ? "pushState" : "replaceState"](null, "", address);
}

// A real link, so that it can be copied or opened in another tab.
function link(changes, ...children) {
  const refresh = (event) => (event.currentTarget.href = addressWith(changes));
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return make("a", { href: addressWith(changes), pointerdown: refresh, focus: refresh, click }, children);
}

const openRows = () => new Set(place.open.split(".").filter(Boolean));

function noteOpen(key, isOpen) {
  const rows = openRows();
  if (isOpen) rows.add(key);
  else rows.delete(key);
  go({ open: [...rows].join(".") }, { step: false });
}

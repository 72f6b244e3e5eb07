// The table of a folder's runs. The address names the column to sort by, with a minus for largest first.

const TEXT_COLUMNS = ["run", "model"];
const runColumns = () => [...document.querySelectorAll("#runs th[data-sort]")];

function sortRuns() {
  const key = place.sort.replace(/^-/, ""), direction = place.sort.startsWith("-") ? -1 : 1;
  const columns = runColumns(), column = columns.findIndex((heading) => heading.dataset.sort === key);
  columns.forEach((heading, at) => {
    heading.ariaSort = at !== column ? null : direction < 0 ? "descending" : "ascending";
  });
  const compare = TEXT_COLUMNS.includes(key) ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const body = byId("runs").tBodies[0], rows = [...body.rows].sort((a, b) => a.dataset.run - b.dataset.run);
  if (column >= 0) {
    rows.sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[column].dataset.value);
      return !a - !b || direction * compare(a, b); // a run with no such figure goes last either way
    });
  }
  fill(body, {}, rows);
}

function listenToRuns() {
  for (const heading of runColumns()) {
    const key = heading.dataset.sort, [first, second] = TEXT_COLUMNS.includes(key) ? [key, `-${key}`] : [`-${key}`, key];
    heading.onclick = () => go({ sort: place.sort === first ? second : first });
  }
  for (const anchor of byId("runs").querySelectorAll("a")) {
    anchor.replaceWith(link({ run: anchor.closest("tr").dataset.run }, anchor.textContent));
  }
  byId("all-runs").replaceWith(link({ run: "", system: "", turn: "", id: "", open: "" }, byId("all-runs").textContent));
}

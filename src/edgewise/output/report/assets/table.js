// The table of edges, and the buttons that save or copy.

const TABLE_ROWS = 15;
const table = {run: page.runs[0], rows: [], start: 0, sorted: null, falling: false};

function tableColumns({sources, targets, columns}) {
  const end = (name, codes) => ({name, labels: page.nodes, codes});
  return [end("source", sources), end("target", targets), ...columns];
}

function chooseRows() {
  const {run, sorted, falling} = table, text = byId("table-filter").value.trim();
  const wanted = text && new Set(nodesMatching(text));
  table.rows = upTo(run.sources.length).filter((row) => !wanted || wanted.has(run.sources[row]) || wanted.has(run.targets[row]));
  if (sorted !== null) {
    const column = tableColumns(run)[sorted], values = run.sources.map((_, row) => valueAt(column, row));
    const compare = column.labels ? new Intl.Collator("en", {numeric: true}).compare : (a, b) => (a > b) - (a < b);
    table.rows.sort((a, b) => values[a] === null || values[b] === null
      ? (values[a] === null) - (values[b] === null)
      : compare(values[a], values[b]) * (falling ? -1 : 1));
  }
  showRows(0);
}

function showRows(start) {
  const {run, rows} = table, columns = tableColumns(run), stop = Math.min(start + TABLE_ROWS, rows.length);
  const cell = (tag, column, title, content) => element(tag, {className: column.labels ? "" : "number", title}, content);
  table.start = start;
  byId("table").tHead.replaceChildren(element("tr", {}, ...columns.map((column, at) => {
    const heading = cell("th", column, column.meaning ?? "", element("button", {className: "link"}, column.name));
    if (at === table.sorted) heading.setAttribute("aria-sort", table.falling ? "descending" : "ascending");
    heading.onclick = () => {
      Object.assign(table, {sorted: at, falling: at === table.sorted && !table.falling});
      chooseRows();
    };
    return heading;
  })));
  byId("table").tBodies[0].replaceChildren(...rows.slice(start, stop).map((row) => {
    const onclick = () => { focusOn(run.sources[row], {run, row}); byId("network").scrollIntoView(); };
    const values = columns.map((column) => valueAt(column, row));
    return element("tr", {onclick}, ...columns.map((column, at) => cell("td", column, values[at] ?? "", shown(values[at]))));
  }));
  const part = run.sources.length < run.total ? ` on this page (${run.name} has ${whole(run.total)})` : "";
  byId("table-count").textContent = rows.length ? `${whole(start + 1)} to ${whole(stop)} of ${whole(rows.length)}${part}` : "No edges";
  byId("previous").disabled = !start;
  byId("next").disabled = stop >= rows.length;
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^\s*([=@]|[+-].*[(|!])/s.test(value) ? `'${value}` : value;  // or a spreadsheet would run it
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadRows() {
  const {run, rows} = table, columns = tableColumns(run);
  const lines = [columns.map((column) => column.name), ...rows.map((row) => columns.map((column) => valueAt(column, row)))];
  const text = lines.map((cells) => cells.map(csvCell).join(",") + "\n").join("");
  const name = `${run.name}${rows.length < run.total ? "-part" : ""}.csv`;
  download(name, URL.createObjectURL(new Blob(["\ufeff", text], {type: "text/csv"})));
}

byId("edges").hidden = !page.runs.length;
if (page.runs.length) {
  byId("table-run").append(...options(page.runs.map((run) => run.name)));
  byId("table-run").hidden = page.runs.length === 1;
  byId("table-run").onchange = ({target}) => {
    Object.assign(table, {run: page.runs[target.value], sorted: null});
    chooseRows();
  };
  byId("table-filter").oninput = chooseRows;
  byId("previous").onclick = () => showRows(table.start - TABLE_ROWS);
  byId("next").onclick = () => showRows(table.start + TABLE_ROWS);
  byId("download").onclick = downloadRows;
  chooseRows();
}

for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector("button").onclick = () => download(`${figure.dataset.plot}.svg`, figure.querySelector("img").src);
}
byId("copy")?.addEventListener("click", ({target}) => {
  getSelection().selectAllChildren(byId("methods-text"));
  target.textContent = document.execCommand("copy") ? "Copied" : "Now press Ctrl+C";
});
document.body.dataset.ready = Math.round(performance.now());

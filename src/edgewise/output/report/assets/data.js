// The page's data, and the helpers that all parts share. Text reaches the document only as text nodes.

const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);
const whole = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const upTo = (count) => Array.from({length: count}, (_, index) => index);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function valueAt(column, row) {
  if (column.labels) return column.labels[column.codes[row]] ?? null;
  const value = column.values[row] ?? null;
  return value === null ? null : Number(value);
}

function shown(value) {
  if (typeof value !== "number") return value ?? "";
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return String(value);
  return Math.abs(value) < 1e-3 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
}

function download(name, address) {
  element("a", {href: address, download: name}).click();
}

for (const [index, run] of page.runs.entries()) {
  run.index = index;
  run.column = (name) => run.columns.find((column) => column.name === name);
  run.ranking = run.column(run.rankBy);
  // Rows come best first. A strength is higher for a better edge, and `turned` undoes itself.
  run.turned = (value) => (run.rankBy === "pvalue" ? -value : value);
  run.strength = (row) => {
    const value = run.ranking ? valueAt(run.ranking, row) : null;
    return value === null ? -Infinity : run.magnitude && run.rankBy !== "pvalue" ? Math.abs(value) : run.turned(value);
  };
}

/** The rows of a run's edges at a node, best first. */
function edgesOnPage(run, node) {
  run.rowsAt ??= new Map();
  if (!run.rowsAt.has(node)) {
    run.rowsAt.set(node, upTo(run.sources.length).filter((row) => run.sources[row] === node || run.targets[row] === node));
  }
  return run.rowsAt.get(node);
}

const textAnnotations = page.annotations.filter((column) => column.labels);
let labelling = textAnnotations.find((column) => /^(gene[ _]?)?(symbol|name)$|^preferred_name$/i.test(column.name));
const nameOf = (node) => (labelling && valueAt(labelling, node)) || page.nodes[node];

/** The nodes whose id or label holds the text: exact matches first, then those that start with it. */
function nodesMatching(text) {
  const wanted = text.trim().toLowerCase(), groups = [[], [], [], []];
  page.nodes.forEach((id, node) => {
    const names = [id.toLowerCase(), nameOf(node).toLowerCase()];
    if (id === text) groups[0].push(node);
    else if (names.includes(wanted)) groups[1].push(node);
    else if (names.some((name) => name.startsWith(wanted))) groups[2].push(node);
    else if (names.some((name) => name.includes(wanted))) groups[3].push(node);
  });
  return groups.flat();
}

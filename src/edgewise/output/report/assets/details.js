// The side panel: what is known of the node or edge that was clicked.

function facts(rows) {
  const known = rows.filter(([, value]) => value !== null && value !== "");
  return element("dl", {}, ...known.flatMap(([name, value, meaning]) => [
    element("dt", {title: meaning ?? ""}, name),
    element("dd", {}, shown(value)),
  ]));
}

const nodeLink = (node) => element("button", {className: "link", onclick: () => focusOn(node)}, nameOf(node));

function showHint(text = "Click an edge for its numbers and origin, or a node for its edges. Double-click a node to expand it.") {
  byId("details").replaceChildren(element("p", {className: "hint"}, text));
}

function showEdge(run, row) {
  const score = run.column("score");
  byId("details").replaceChildren(
    element("h3", {}, nodeLink(run.sources[row]), run.directed ? " → " : " – ", nodeLink(run.targets[row])),
    element("p", {className: "hint"}, `${run.relationship} in ${run.name}. ${run.origin}`.replace(/^ in/, "In")),
    element("p", {className: "hint"}, score?.meaning ? `Score: ${score.meaning}.` : ""),
    facts(run.columns.map((column) => [column.name, valueAt(column, row), column.meaning])),
  );
}

function showNode(node) {
  const counts = page.runs.map((run) => {
    const here = edgesOnPage(run, node).length, all = run.degrees[node];
    return [run.name, counted(all, "edge") + (here < all ? `, ${whole(here)} on this page` : "")];
  });
  const label = view.expanded.has(node) ? "Show more neighbours" : "Expand neighbours";
  byId("details").replaceChildren(
    element("h3", {}, nameOf(node)),
    element("button", {id: "expand", disabled: !canExpand(node), onclick: () => expand(node)}, label),
    facts([
      ["id", nameOf(node) === page.nodes[node] ? null : page.nodes[node]],
      ...counts,
      ["module", grouping()?.numbers[node] || null],
      ...page.annotations.map((column) => [column.name, valueAt(column, node)]),
    ]),
  );
}

// The network and its controls.

const SLIDER_STEPS = 1000, FONT = "12px sans-serif", LONGEST_LABEL = 22, USUAL_ZOOM = 1.25, SMALLEST_ZOOM = 0.8;
const MARGIN = 14;
const RUN_COLOURS = ["#7d8590", ...[1, 2, 3, 4, 5].map((at) => page.colours[at])];
const POSITIVE = page.colours[5], NEGATIVE = page.colours[0];
const SHAPES = ["ellipse", "rectangle"], SHAPE_SIGNS = ["●", "■"];

const graph = cytoscape({
  container: byId("graph"),
  minZoom: 0.03,
  maxZoom: 4,
  boxSelectionEnabled: false,
  userZoomingEnabled: false,
  style: [
    {selector: "node", style: {
      "label": "data(label)", "width": "data(size)", "height": "data(size)", "shape": "data(shape)",
      "background-color": "data(colour)", "border-width": 1, "border-color": "#57606a",
      "font-size": 12, "font-family": "sans-serif", "color": "#22272e", "min-zoomed-font-size": 5,
      "text-valign": "bottom", "text-margin-y": 2, "text-outline-color": "white", "text-outline-width": 2,
    }},
    {selector: "node[?above]", style: {"text-valign": "top", "text-margin-y": -2}},
    {selector: "node[?centre]", style: {"border-width": 3, "border-color": "#22272e"}},
    {selector: "edge", style: {
      "width": "data(width)", "line-color": "data(colour)", "line-style": "data(dashes)", "opacity": 0.75,
      "curve-style": "bezier", "control-point-step-size": 14,
      "target-arrow-shape": "data(arrow)", "target-arrow-color": "data(colour)", "arrow-scale": 0.8,
    }},
    {selector: ":selected", style: {"underlay-color": "#f0e442", "underlay-opacity": 0.8, "underlay-padding": 5}},
  ],
});

const grouping = () => page.groupings[byId("colour").value];
const ruler = Object.assign(element("canvas", {}).getContext("2d"), {font: FONT});
const runColour = (run) => RUN_COLOURS[run.index % RUN_COLOURS.length];
const isSigned = (run) => run.column("score")?.values?.some((value) => value < 0) && page.runs.length === 1;
const signed = page.runs.map(isSigned);

function labelOf(node) {
  const letters = [...nameOf(node).replace(/\s+/g, " ")];
  return (letters.length > LONGEST_LABEL ? [...letters.slice(0, 14), "…", ...letters.slice(-7)] : letters).join("");
}

function edgeElement(run, row, place, count) {
  const score = signed[run.index] ? valueAt(run.column("score"), row) : null;
  const cell = (name) => (run.column(name) ? valueAt(run.column(name), row) : null);
  return {data: {
    id: `e${run.index}-${row}`, source: `n${run.sources[row]}`, target: `n${run.targets[row]}`, run: run.index, row,
    width: run.ranking ? 2.8 - (1.7 * place) / count : 1.6,
    colour: score === null ? runColour(run) : score < 0 ? NEGATIVE : POSITIVE,
    dashes: cell("included") === "false" || cell("qvalue") > run.fdr ? "dashed" : "solid",
    arrow: run.directed ? "triangle" : "none",
  }};
}

function nodeElements(nodes) {
  const weights = nodes.map((node) => Math.log1p(Math.max(...page.runs.map((run) => run.degrees[node]))));
  const least = Math.min(...weights), range = Math.max(Math.max(...weights) - least, 2);
  return nodes.map((node, at) => {
    const centre = view.expanded.has(node) || page.nodes[node] === page.centre;
    const size = 12 + (9 * (weights[at] - least)) / range + 4 * centre;
    return {id: `n${node}`, node, label: labelOf(node), size, centre, colour: page.grey, shape: SHAPES[0]};
  });
}

/** The chosen edges with their nodes in place, and the zoom at which they would fit. */
function arrange() {
  const edges = [], ends = new Set(view.expanded.keys());
  let passing = 0;
  for (const run of page.runs.filter((one) => view.runs[one.index].on)) {
    const rows = rowsToDraw(run);
    let place = 0;
    rows.forEach((row, at) => {
      if (run.strength(row) !== run.strength(rows[place])) place = at;
      edges.push(edgeElement(run, row, place, rows.length));
      ends.add(run.sources[row]).add(run.targets[row]);
    });
    passing += view.runs[run.index].passing;
  }
  const described = nodeElements([...ends]);
  const boxes = new Map(described.map(({id, label, size}) => [
    id, {width: Math.max(ruler.measureText(label).width, size) + 8, height: size + LABEL_HEIGHT + 3},
  ]));
  const places = layOut(boxes, edges.map(({data}) => [data.source, data.target]), graph.width() / graph.height() || 1);
  const nodes = described.map((data) => {
    const {above, ...position} = places.get(data.id);
    return {data: {...data, above}, position};
  });
  const extent = (axis, side) => Math.max(1, ...[...places].map(([id, place]) => place[axis] + boxes.get(id)[side] / 2));
  const zoom = Math.min((graph.width() - 2 * MARGIN) / extent("x", "width"), (graph.height() - 2 * MARGIN) / extent("y", "height"));
  return {nodes, edges, hidden: passing - edges.length, zoom};
}

function draw({nodes, edges, hidden} = arrange()) {
  graph.batch(() => {
    graph.elements().remove();
    graph.add([...nodes, ...edges]);
    paint();
  });
  fit();
  byId("thin").disabled = view.expanded.size > 0;
  byId("status").textContent = [
    `${counted(edges.length, "edge")} and ${counted(nodes.length, "node")} drawn.`,
    hidden ? `Hidden for clarity: ${whole(hidden)} more that pass the threshold.` : "",
    "Drag to move; Ctrl and scroll to zoom.",
  ].join(" ");
}

function fit() {
  graph.fit(undefined, MARGIN);
  if (graph.zoom() > USUAL_ZOOM) graph.zoom(USUAL_ZOOM).center();
}

/** Colours, and then shapes, go to the modules that have most nodes in view. */
function paint() {
  const numbers = grouping()?.numbers ?? [], sizes = new Map(), hues = page.colours.length;
  for (const one of graph.nodes()) {
    const number = numbers[one.data("node")];
    if (number) sizes.set(number, (sizes.get(number) ?? 0) + 1);
  }
  const marked = [...sizes.keys()].sort((a, b) => sizes.get(b) - sizes.get(a) || a - b).slice(0, 2 * hues);
  const colourAt = (at) => (at >= 0 ? page.colours[at % hues] : marked.length || signed[0] ? page.grey : page.colours[4]);
  graph.batch(() => graph.nodes().forEach((one) => {
    const at = marked.indexOf(numbers[one.data("node")]);
    one.data({colour: colourAt(at), shape: SHAPES[Math.max(Math.floor(at / hues), 0)]});
  }));
  const key = (sign, colour, text) => {
    const mark = element("span", {className: sign ? "" : "swatch line"}, sign);
    mark.style.color = colour;
    return element("span", {className: "key"}, mark, ` ${text}`);
  };
  const keys = marked.map((number, at) => key(SHAPE_SIGNS[Math.floor(at / hues)], colourAt(at), number));
  if (keys.length && graph.nodes().some((one) => one.data("colour") === page.grey)) keys.push(key("●", page.grey, "other"));
  byId("legend").replaceChildren(
    element("div", {}, keys.length ? "Module " : "", ...keys),
    element("div", {}, ...(signed[0] ? [key("", POSITIVE, "positive"), key("", NEGATIVE, "negative")] : [])),
    "Wider edges rank higher; larger nodes have more edges.",
    graph.edges('[dashes = "dashed"]').length ? " Dashed edges are not significant, or were not included." : "",
  );
}

const controls = page.runs.map((run) => {
  const state = view.runs[run.index], size = run.magnitude && run.rankBy !== "pvalue" ? `|${run.rankBy}|` : run.rankBy;
  const change = (values, moving) => { Object.assign(state, values); draw(); showLimits(moving); };
  const passingAt = (step) => withTies(run, Math.min(Math.round(state.pool.length ** (step / SLIDER_STEPS)), state.pool.length));
  const slider = element("input", {type: "range", max: SLIDER_STEPS, ariaLabel: `Threshold of ${run.name}`});
  // Sliding right raises the threshold. The picture follows on release, and the numbers at once.
  slider.oninput = () => { state.passing = passingAt(SLIDER_STEPS - slider.value); showLimits(slider); };
  slider.onchange = () => change({passing: passingAt(SLIDER_STEPS - slider.value), allowed: null}, slider);
  const limit = element("input", {type: "number", step: "any"}), count = element("span", {className: "hint"});
  limit.onchange = () => {
    const least = limit.value === "" ? -Infinity : run.turned(limit.valueAsNumber);
    change({passing: state.pool.filter((row) => run.strength(row) >= least).length, allowed: null});
  };
  const toggle = element("input", {type: "checkbox", checked: true, onchange: () => change({on: toggle.checked})});
  const swatch = element("span", {className: "swatch line", hidden: page.runs.length === 1});
  swatch.style.color = runColour(run);
  byId("runs").append(element("div", {className: "run"},
    element("label", {}, toggle, " ", swatch, run.name),
    slider,
    element("label", {className: "limit", hidden: !run.ranking}, size, run.rankBy === "pvalue" ? " ≤ " : " ≥ ", limit),
    count,
  ));
  return {slider, limit, count};
});

function showLimits(moving) {
  for (const run of page.runs) {
    const {pool, passing, on} = view.runs[run.index], {slider, limit, count} = controls[run.index];
    const share = pool.length > 1 ? Math.log(Math.max(passing, 1)) / Math.log(pool.length) : 1;
    if (slider !== moving) slider.value = SLIDER_STEPS * (1 - share);
    slider.disabled = limit.disabled = !on || !pool.length;
    const least = passing ? run.turned(run.strength(pool[passing - 1])) : NaN;
    if (passing) limit.value = Number.isFinite(least) ? least : "";
    const among = view.expanded.size ? `${counted(pool.length, "edge")} in this neighbourhood` : counted(run.total, "edge");
    count.textContent = passing === (view.expanded.size ? pool.length : run.total) ? `all ${among}`
      : `the ${run.ranking ? "best" : "first"} ${whole(passing)} of ${among}`;
  }
}

/** As many nodes as can be shown with labels that can be read. */
function showOverview() {
  let arranged;
  for (const mostNodes of [110, 85, 66, 52, 40, 30]) {
    chooseOverview(mostNodes);
    arranged = arrange();
    if (arranged.zoom >= SMALLEST_ZOOM) break;
  }
  draw(arranged);
  showLimits();
  showHint();
}

function expand(node, pinned) {
  chooseAround(node, pinned);
  draw();
  showLimits();
  graph.getElementById(pinned ? `e${pinned.run.index}-${pinned.row}` : `n${node}`).select();
  if (pinned) showEdge(pinned.run, pinned.row);
  else showNode(node);
}

function focusOn(node, pinned) {
  view.expanded.clear();
  expand(node, pinned);
}

byId("search").oninput = ({target}) => {
  const found = target.value ? nodesMatching(target.value).slice(0, 12) : [];
  const option = (node) => element("option", {value: page.nodes[node]}, nameOf(node));
  byId("suggestions").replaceChildren(...found.map(option));
};
byId("search-form").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("search").value, [node] = nodesMatching(text);
  if (!text.trim()) showOverview();
  else if (node !== undefined) focusOn(node);
  else showHint(`No node ${page.everyNode ? "" : "on this page "}has “${text}” in its name.`);
};
graph.on("tap", "edge", ({target}) => showEdge(page.runs[target.data("run")], target.data("row")));
graph.on("tap", "node", ({target}) => showNode(target.data("node")));
graph.on("dbltap", "node", ({target}) => expand(target.data("node")));

function zoomBy(factor, x = graph.width() / 2, y = graph.height() / 2) {
  graph.zoom({level: graph.zoom() * factor, renderedPosition: {x, y}});
}

// The wheel alone scrolls the page, so that a reader can get past the network.
byId("graph").addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 200), event.offsetX, event.offsetY);
}, {passive: false});
byId("zoom-in").onclick = () => zoomBy(1.3);
byId("zoom-out").onclick = () => zoomBy(1 / 1.3);
byId("fit").onclick = fit;
byId("overview").onclick = showOverview;
byId("save").onclick = () => download("network.png", graph.png({full: true, bg: "white", maxWidth: 3000, maxHeight: 3000}));

const options = (names) => names.map((name, value) => element("option", {value}, name));
byId("colour").append(...options([...page.groupings.map((one) => one.name), "nothing"]));
// Where the edges' colours tell their sign, the nodes' would distract, unless modules were asked for.
if (signed[0] && page.groupings.length === 1) byId("colour").value = 1;
byId("colour").onchange = paint;
byId("label").append(...options(["id", ...textAnnotations.map((column) => column.name)]));
byId("label").value = textAnnotations.indexOf(labelling) + 1;
byId("label").parentElement.hidden = !textAnnotations.length;
byId("label").onchange = ({target}) => { labelling = textAnnotations[target.value - 1]; draw(); };
// A small network needs no thinning.
byId("thin").checked = view.thin = page.thin && page.runs.some((run) => run.leading > 60);
byId("thin").onchange = ({target}) => { view.thin = target.checked; draw(); };

showOverview();

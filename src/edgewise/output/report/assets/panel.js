// Beside the picture: each run's threshold and counts, and what is known of the selected node or edge.

const MATCHES_LISTED = 30, EDGES_LISTED = 40;
const scopeOf = (run) => (page.ofRuns ? run.name : "this table");

/** A button that is out of use keeps the keyboard's focus, which a disabled one would lose. */
function offer(button, usable, action) {
  button.setAttribute("aria-disabled", !usable);
  button.onclick = usable ? action : null;
  return button;
}

const link = (text, onclick, id = "") => element("button", {className: "link", onclick, id}, text);
const hint = (...content) => element("p", {className: "hint"}, ...content);
const list = (items, most) => [
  element("ul", {}, ...items.slice(0, most).map((item) => element("li", {}, item))),
  items.length > most ? hint(`These are ${most} of ${whole(items.length)}.`) : "",
];

function facts(rows) {
  const known = rows.filter(([, value]) => value !== null && value !== "");
  return element("dl", {}, ...known.flatMap(([name, value, meaning]) => [
    element("dt", {title: meaning ?? ""}, name),
    element("dd", {}, shown(value)),
  ]));
}

function edgeDetails(state, run, row) {
  const [source, target] = run.ends(row).map((node) => link(nameOf(state, node), () => focusOn(node)));
  const score = run.column("score")?.meaning, value = run.signs && valueAt(run.column(run.signColumn), row);
  return [
    element("h3", {}, source, run.directed ? " → " : " – ", target, value ? `: ${run.signs[Number(value > 0)]}` : ""),
    facts(run.columns.map((column) => [column.name, valueAt(column, row), column.meaning])),
    hint(score ? `Score: ${score}. ` : "", run.origin),
  ];
}

function nodeDetails(state, node) {
  const edges = drawnEdges(state, node), name = nameOf(state, node);
  const counts = page.runs.map((run) => {
    const drawn = edges.filter(([its]) => its === run).length, here = run.rowsAt(node).length, all = run.degrees[node];
    const held = here < all ? `, ${whole(here)} on this page` : "";
    return [run.name, all ? `${whole(drawn)} of ${counted(all, "edge")}${page.ofRuns ? "" : " in this table"} drawn${held}` : "no edges"];
  });
  const edgeLink = ([run, row]) => {
    const [source, target] = run.ends(row), sign = run.directed ? (source === node ? "→" : "←") : "–";
    const about = [...run.keys, "score"].map((key) => shown(valueAt(run.column(key), row))).concat(page.runs.length > 1 ? run.name : "");
    return link([`${sign} ${nameOf(state, source === node ? target : source)}`, ...about].filter(Boolean).join(", "), () => selectEdge(run, row));
  };
  const button = element("button", {id: "expand"}, state.expanded.includes(node) ? "Show more neighbours" : "Expand neighbours");
  return [
    element("h3", {}, name),
    offer(button, canExpand(state, node), () => expand(node)),
    facts([
      ["id", name === page.nodes[node] ? null : page.nodes[node]],
      ...counts,
      ["module", state.grouping?.numbers[node] || null],
      ...page.annotations.map((column) => [column.name, valueAt(column, node)]),
    ]),
    ...list(edges.map(edgeLink), EDGES_LISTED),
  ];
}

function matchDetails(state) {
  const {exact, nodes} = nodesMatching(state, state.find), where = page.everyNode ? "" : " on this page";
  const both = (node) => [...new Set([nameOf(state, node), page.nodes[node]])].join(", ");
  const verdict = exact ? `${counted(nodes.length, "node")} are named “${state.find}”:`
    : nodes.length ? `No node${where} is named “${state.find}”. It is part of ${counted(nodes.length, "name")}:`
    : `No node${where} has “${state.find}” in its name.`;
  return [element("p", {}, verdict), ...list(nodes.map((node) => link(both(node), () => focusOn(node))), MATCHES_LISTED)];
}

function countsOf(state, {run, rows, least}) {
  if (state.hidden[run.index]) return "Hidden.";
  const all = `${counted(run.total, "edge")}${page.ofRuns ? "" : " in this table"}`;
  const passing = passingInRun(run, least), here = whole(run.strengths.filter((strength) => strength >= least).length);
  const held = here === passing ? "" : `; ${here} of those are on this page`;
  const limited = least === -Infinity ? "" : ` Passing: ${passing} of ${all}${held}.`;
  if (!state.expanded.length) return limited ? `${whole(rows.length)} drawn.${limited}` : `${whole(rows.length)} of ${all} drawn.`;
  const atNodes = [...new Set(state.expanded)].map((node) =>
    `${whole(rows.filter((row) => run.ends(row).includes(node)).length)} of ${whole(run.degrees[node])} at ${nameOf(state, node)}`);
  return `Edges drawn: ${atNodes.join("; ")}.${limited}`;
}

const controls = page.runs.map((run) => {
  const stopsNow = () => choiceOf(state).runs[run.index].stops, gesture = `threshold ${run.index}`;
  const slider = element("input", {type: "range", hidden: !run.rankBy, ariaLabel: `Threshold of ${run.name}`});
  const limit = element("input", {type: "number", step: "any", placeholder: "any", autocomplete: "off"});
  const showLimit = (least) => { limit.value = Number.isFinite(least) ? run.turned(least) : ""; };
  // Sliding right raises the threshold. The number follows at once, and the picture on release.
  slider.oninput = () => showLimit(stopsNow()[slider.value]);
  slider.onchange = () => setThreshold(run, stopsNow()[slider.value], gesture);
  const typed = () => (limit.value === "" ? -Infinity : run.turned(limit.valueAsNumber));
  // Firefox sends no change for a value that was there before an arrow key moved it.
  limit.onchange = limit.onblur = () => typed() !== choiceOf(state).runs[run.index].least && setThreshold(run, typed());
  limit.onkeydown = (event) => {
    const step = run.turned({ArrowUp: 1, ArrowDown: -1}[event.key]), {least} = choiceOf(state).runs[run.index];
    if (event.key === "Enter") setThreshold(run, typed());
    if (!step) return;
    event.preventDefault();
    const next = step > 0 ? stopsNow().find((stop) => stop > least) : stopsNow().findLast((stop) => stop < least);
    setThreshold(run, next ?? least, gesture);
  };
  const toggle = element("input", {type: "checkbox", onchange: () => redraw({hide: hiding(run, !toggle.checked)})});
  const swatch = element("span", {className: "swatch", hidden: page.runs.length === 1}), count = hint();
  swatch.style.color = runColour(run);
  byId("runs").append(element("div", {className: "run"},
    element("label", {}, toggle, " ", swatch, run.name),
    element("div", {className: "limit", hidden: !run.rankBy}, slider, element("label", {}, `${run.criterion} `, limit)),
    count,
  ));
  return {slider, limit, showLimit, toggle, count};
});

function renderPanel(state) {
  const {runs, nodes} = choiceOf(state), selection = selectionOf(state), inOverview = !state.expanded.length;
  for (const chosen of runs) {
    const {slider, limit, showLimit, toggle, count} = controls[chosen.run.index], {stops, least} = chosen;
    toggle.checked = !(slider.disabled = limit.disabled = state.hidden[chosen.run.index]);
    Object.assign(slider, {max: stops.length - 1, value: stops.findLastIndex((stop) => stop <= least)});
    showLimit(least);
    slider.setAttribute("aria-valuetext", `${chosen.run.criterion} ${limit.value || "any"}`);
    count.textContent = countsOf(state, chosen);
  }
  Object.assign(byId("thin"), {checked: state.thin && inOverview, disabled: !inOverview});
  byId("colour").value = state.grouping?.name ?? "nothing";
  byId("label").value = state.label?.name ?? "id";
  offer(byId("more"), inOverview && runs.some((one) => one.hasMore), () => redraw({more: state.more + 1}));
  const drawn = runs.filter(({rows}) => rows.length), unranked = drawn.filter(({run, rows}) => !run.rankBy && rows.length < run.total);
  byId("status").textContent = [
    `${counted(drawnEdges(state).length, "edge")} and ${counted(nodes.length, "node")} drawn.`,
    inOverview && state.thin && "Hubs and dense groups are thinned out.",
    ...(inOverview && centre === undefined ? unranked : []).map(({run}) => `With no scores, ${scopeOf(run)} starts at its best-connected nodes.`),
    drawn.some(({rows}) => rows.length === MOST_DRAWN) && `At most ${whole(MOST_DRAWN)} edges of a run are drawn.`,
    drawn.some(({run}) => run.rankBy) ? "Wider edges rank higher; larger nodes have more edges." : "Larger nodes have more edges.",
  ].filter(Boolean).join(" ");
  const content = state.find ? matchDetails(state) : selection?.run ? edgeDetails(state, selection.run, selection.row)
    : selection && nodeDetails(state, selection.node);
  byId("details").replaceChildren(...content ?? []);
  byId("card").hidden = !content;
}

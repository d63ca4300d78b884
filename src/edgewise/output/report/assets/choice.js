// Which edges are drawn. Each run has a pool of rows, best first: its strongest edges in the overview, and otherwise
// those at the nodes that were expanded. Its slider says how many of the pool pass.

const MOST_DRAWN = 1200, EXPANSION = 20, MOST_AT_A_HUB = 12, ENOUGH_AT_A_NODE = 3;

const view = {
  expanded: new Map(),  // how many of each node's best edges have been asked for, in each run
  thin: false,
  runs: page.runs.map(() => ({on: true, pool: [], passing: 0, allowed: null})),
};

/** Edges that tie pass or fail together, or the threshold would not be true. */
function withTies(run, passing) {
  const {pool} = view.runs[run.index], least = run.strength(pool[passing - 1]);
  while (passing && passing < pool.length && least > -Infinity && run.strength(pool[passing]) === least) passing++;
  return passing;
}

/** Of these rows, those that thinning leaves, until there are too many or they have `mostNodes` nodes. */
function thinned(run, candidates, mostRows, mostNodes = Infinity) {
  const thin = view.thin && !view.expanded.size, degrees = new Map(), rows = [];
  let looked = 0;
  for (; looked < candidates.length && rows.length < mostRows && degrees.size < mostNodes; looked++) {
    const row = candidates[looked], ends = [run.sources[row], run.targets[row]];
    const had = ends.map((end) => degrees.get(end) ?? 0);
    if (thin && (Math.max(...had) >= MOST_AT_A_HUB || Math.min(...had) >= ENOUGH_AT_A_NODE)) continue;
    ends.forEach((end, side) => degrees.set(end, had[side] + 1));
    rows.push(row);
  }
  return {rows, looked, nodes: new Set(degrees.keys())};
}

function rowsToDraw(run) {
  const {pool, passing, allowed} = view.runs[run.index];
  const rows = pool.slice(0, passing).filter((row) => !allowed || (allowed.has(run.sources[row]) && allowed.has(run.targets[row])));
  // Ties come in the order of their ids. Thinned in that order, a group of equals would look like a few hubs.
  const scrambled = (row) => Math.imul(row + 1, 2654435761) >>> 0;
  if (view.thin && run.ranking && !run.column("pvalue")) {
    rows.sort((a, b) => run.strength(b) - run.strength(a) || scrambled(a) - scrambled(b));
  }
  return thinned(run, rows, MOST_DRAWN / view.runs.filter((one) => one.on).length).rows;
}

/** Open on the run's findings, or on as many of the best as `mostNodes` allows. */
function chooseOverview(mostNodes) {
  view.expanded.clear();
  for (const run of page.runs) {
    const state = view.runs[run.index], room = mostNodes / page.runs.length;
    const {looked, nodes} = thinned(run, upTo(run.leading), 2 * room, room);
    state.pool = upTo(run.strongest);
    Object.assign(state, {passing: withTies(run, looked), allowed: nodes});
  }
}

const canExpand = (node) => page.runs.some((run) => edgesOnPage(run, node).length > (view.expanded.get(node) ?? 0));

/** Ask for more of a node's edges, and for the `pinned` edge whatever its rank. */
function chooseAround(node, pinned) {
  view.expanded.set(node, (view.expanded.get(node) ?? 0) + EXPANSION);
  for (const run of page.runs) {
    const rows = [...view.expanded].flatMap(([centre, count]) => edgesOnPage(run, centre).slice(0, count));
    const pool = [...new Set(pinned?.run === run ? [...rows, pinned.row] : rows)].sort((a, b) => a - b);
    Object.assign(view.runs[run.index], {pool, passing: pool.length, allowed: null});
  }
}

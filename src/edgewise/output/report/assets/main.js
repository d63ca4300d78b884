// Joining the controls to the state, and opening the page.

const ROOMS = [110, 85, 66, 52, 40, 30, 22], SMALLEST_ZOOM = 0.8, SUGGESTIONS = 12;
let unfolded = null;  // while printing, the parts that are otherwise folded

function render() {
  const focused = document.activeElement, home = focused.closest?.("#details") ? byId("details") : graph;
  renderPicture(state);
  renderPanel(state);
  if (state.table) renderTable(state, unfolded);
  // A button that was made anew takes over the keyboard's focus.
  if (!focused.isConnected) (byId(focused.id) ?? (byId("card").hidden ? graph : home)).focus({preventScroll: true});
}

function followLink() {
  followAddress();
  byId("search").value = state.find;
}

function fillChoice(id, names, onchange) {
  byId(id).append(...names.map((value) => element("option", {value}, value)));
  byId(id).onchange = ({target}) => onchange(target.value);
  byId(id).parentElement.hidden = names.length < 2;
}

fillChoice("colour", [...page.groupings.map((one) => one.name), "nothing"], (colour) => go({colour}));
fillChoice("label", ["id", ...textAnnotations.map((column) => column.name)], (label) => redraw({label}));
fillChoice("table-run", page.runs.map((run) => run.name), (table) => go({table, sort: null, falling: null, start: null}));
byId("thin").onchange = ({target}) => redraw({thin: Number(target.checked)});
byId("table-filter").oninput = ({target}) => go({filter: target.value || null, start: null}, "filter");
byId("search").oninput = ({target}) => {
  const found = target.value ? nodesMatching(state, target.value).nodes.slice(0, SUGGESTIONS) : [];
  byId("suggestions").replaceChildren(...found.map((node) => element("option", {value: page.nodes[node]}, nameOf(state, node))));
};
byId("search-form").onsubmit = (event) => {
  event.preventDefault();
  const text = byId("search").value, {exact, nodes} = nodesMatching(state, text);
  if (!text.trim()) redraw({...NOTHING_SELECTED, around: null, with: null});
  else if (exact && nodes.length === 1) focusOn(nodes[0]);
  else go({...NOTHING_SELECTED, find: text});
};
for (const [id, onclick] of Object.entries({
  "overview": () => { showOverview(); byId("search").value = ""; },
  "zoom-in": () => moveCamera(ZOOM_STEP),
  "zoom-out": () => moveCamera(1 / ZOOM_STEP),
  "fit": () => go({zoom: null}),
  "save": () => savePicture("png"),
  "save-svg": () => savePicture("svg"),
  "close": () => { go(NOTHING_SELECTED); graph.focus({preventScroll: true}); },
  "download": downloadRows,
})) byId(id).onclick = onclick;

const onEach = (selector, action) => document.querySelectorAll(selector).forEach((one) => { one.onclick = (event) => action(one, event); });
onEach("figure button", (button) => download(button.dataset.file, button.closest("figure").querySelector("img").src));
onEach("[data-copy]", (button) => {
  getSelection().selectAllChildren(byId(button.dataset.copy));
  button.textContent = document.execCommand("copy") ? "Copied" : "Now press Ctrl+C";
});
// The fragment holds the state, so the links to sections must leave it alone.
onEach("nav a", (anchor, event) => {
  event.preventDefault();
  const section = byId(anchor.hash.slice(1));
  section.scrollIntoView();
  Object.assign(section, {tabIndex: -1}).focus({preventScroll: true});
});

function setPrinting(printing) {
  if (printing) unfolded ??= [...document.querySelectorAll("details:not([open])")];
  for (const part of unfolded ?? []) part.open = printing;
  if (!printing) unfolded = null;
  if (state.table) renderTable(state, printing);
}
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
addEventListener("popstate", followLink);
addEventListener("pageshow", () => setTimeout(render));  // a browser may have put old values back into the controls
addEventListener("resize", () => renderPicture(state));

// On a phone the headlines must do, or the picture would start several screens down.
if (matchMedia("(max-width: 860px)").matches) for (const part of document.querySelectorAll(".lead")) part.open = false;
byId("edges").hidden = !page.runs.length;
// As many nodes as can be shown with labels that can be read.
usualRoom = ROOMS.find((room) => fittingZoom(sceneOf(stateOf(new URLSearchParams(), room))) >= SMALLEST_ZOOM) ?? ROOMS.at(-1);
followLink();
document.body.dataset.ready = Math.round(performance.now());

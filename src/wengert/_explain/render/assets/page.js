// Holds what is being shown, and ties the controls to it. page.py describes the data.
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const camera = new Camera(find("#canvas"), find("#world"));
const runsOf = (phase) => data.runs.filter((run) => run.phase === phase);
const phases = ["overview", "evaluate", "forward", "reverse"].filter(
  (phase) => phase === "overview" || runsOf(phase).length,
);
const chosen = Object.fromEntries(phases.slice(1).map((phase) => [phase, runsOf(phase)[0]]));
const STEP_MILLISECONDS = 1600;

let board;
let phase = "overview";
let position = 0; // how many steps of the phase are done
let selected = null;
let timer = null;

const stops = () => (chosen[phase] ? board.stops(chosen[phase]) : []);
const stepAt = (run, key) => run.steps[board.view.cards[key].node];
const atEnd = () => phase === phases.at(-1) && position === stops().length;

function openView(index) {
  const view = data.views[index];
  board = new Board(find("#world"), view);
  camera.frame(view.size);
  const trail = [];
  for (let at = index; at !== null; at = data.views[at].parent) trail.unshift(at);
  const crumbs = trail.map((at) => button(() => openView(at), data.views[at].title));
  crumbs.at(-1).disabled = true;
  if (crumbs.length > 4) crumbs.splice(1, crumbs.length - 3, "…");
  find("#trail").replaceChildren(...crumbs.flatMap((crumb) => [" › ", crumb]).slice(1));
  find("#trail").hidden = trail.length === 1;
  select(null);
  enter(phase, 0);
}

function enter(name, steps) {
  phase = document.body.dataset.phase = name;
  for (const tab of find("#phases").children) tab.setAttribute("aria-pressed", tab.dataset.phase === name);
  for (const mode of ["forward", "reverse"]) {
    find(`#choose-${mode}`).hidden = runsOf(mode).length < 2 || ![mode, "overview"].includes(name);
  }
  // The overview lists the last phase, whose sums are what most people come for.
  const run = chosen[name] ?? chosen[phases.at(-1)];
  find("#tape h2").textContent = run.heading;
  find("#tape ol").replaceChildren(
    ...board.stops(run).map((key, index) => {
      const jump = () => (phase === run.phase ? go(index + 1) : enter(run.phase, index + 1));
      return make("li", "maths", button(jump, ...stepSummary(stepAt(run, key))));
    }),
  );
  go(steps);
}

function go(steps) {
  const [run, keys] = [chosen[phase], stops()];
  position = Math.max(0, Math.min(steps, keys.length));
  const current = keys[position - 1];
  board.write(Object.values(chosen), run, new Set(keys.slice(position)));
  board.advance(run, keys.slice(0, position));
  tracePaths(null);
  if (position) {
    const [card, step] = [board.view.cards[current], stepAt(run, current)];
    const point = (term) => (term ? board.trace([term.edge]) : tracePaths(null));
    const where = card.box ? `At the end of ${card.title}. ` : "";
    find("#caption").replaceChildren(make("p", "muted", where + step.says), writtenSum(step, point));
    camera.reveal(card.bounds);
  } else {
    find("#caption").replaceChildren(...(run ?? data).intro.map((text) => make("p", "", text)));
  }
  const tape = find("#tape ol");
  tape.querySelectorAll("button").forEach((entry, index) => {
    entry.setAttribute("aria-current", index === position - 1);
    entry.classList.toggle("waiting", Boolean(run) && index >= position);
    // Not scrollIntoView, which would scroll a notebook too.
    if (index === position - 1) tape.scrollTop = entry.offsetTop - tape.clientHeight / 2;
  });
  Object.assign(find("#slider"), { max: keys.length, value: position, disabled: !run });
  find("#count").textContent = run ? `${position} / ${keys.length}` : "";
  find("#back").disabled = !run;
  find("#next").disabled = atEnd();
}

// Steps by one, and on into the neighbouring phase at either end.
function step(direction) {
  const target = position + direction;
  if (target >= 0 && target <= stops().length) return go(target);
  const neighbour = phases[phases.indexOf(phase) + direction];
  if (neighbour) enter(neighbour, direction > 0 ? 0 : Infinity);
}

function pause() {
  clearInterval(timer);
  timer = null;
  find("#play").textContent = "Play";
}

function playOrPause() {
  if (timer) return pause();
  find("#play").textContent = "Pause";
  if (atEnd()) go(0);
  const tick = () => {
    step(1);
    if (atEnd()) pause();
  };
  timer = setInterval(tick, STEP_MILLISECONDS);
  tick();
}

// Lights up some of the selected card's paths or, with null, all of them.
function tracePaths(paths) {
  const bundles = data.nodes[board.view.cards[selected]?.node]?.paths ?? [];
  board.trace((paths ?? bundles.flatMap((bundle) => bundle.paths)).flatMap((path) => path.edges));
}

function select(key) {
  selected = key;
  board.select(key);
  tracePaths(null);
  find("#details").hidden = key === null;
  if (key === null) return;
  const card = board.view.cards[key];
  const node = data.nodes[card.node];
  const close = button(() => select(null), "×");
  close.className = "icon";
  close.setAttribute("aria-label", "Close the details");
  const open = card.opens !== null && button(() => openView(card.opens), "Open");
  find("#details").replaceChildren(
    make("div", "heading", make("h3", "", card.title), open, close),
    ...card.remarks.map((remark) => make("p", "", remark)),
    ...(node?.paths ?? []).flatMap((bundle) => pathList(bundle, tracePaths)),
    ...(node ? nodeDetails(node, Object.values(chosen)) : []),
  );
  find("aside").scrollTop = 0;
}

// The first click or Enter selects a card. The second opens it, or lets go of it.
function activate(target) {
  const key = Number(target.closest("[data-key]")?.dataset.key);
  if (target.closest(".layer")) {
    const [view, card] = data.layers[key];
    openView(view);
    select(card);
    camera.reveal(board.view.cards[card].bounds);
  } else if (!target.closest(".card")) select(null);
  else if (key !== selected) select(key);
  else if (board.view.cards[key].opens !== null) openView(board.view.cards[key].opens);
  else select(null);
}

function leave() {
  if (selected !== null) select(null);
  else if (board.view.parent !== null) openView(board.view.parent);
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
}

const byHand = (action) => (event) => {
  pause();
  action(event);
};
const showPhase = (name) => byHand(() => phases.includes(name) && enter(name, 0));
const zoomBy = (factor) => () => camera.zoom(factor);
const KEYS = {
  ArrowLeft: byHand(() => step(-1)),
  ArrowRight: byHand(() => step(1)),
  Home: byHand(() => go(0)),
  End: byHand(() => go(Infinity)),
  " ": playOrPause,
  Enter: (event) => event.target.closest("[data-key]") && activate(event.target),
  Escape: leave,
  o: showPhase("overview"),
  e: showPhase("evaluate"),
  w: showPhase("forward"),
  r: showPhase("reverse"),
  "+": zoomBy(1.25),
  "=": zoomBy(1.25),
  "-": zoomBy(0.8),
  f: () => camera.fit(),
  t: switchTheme,
};
const PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const ownedByControl =
    event.target.matches("select") || (event.target.matches("button, summary") && [" ", "Enter"].includes(key));
  if (event.ctrlKey || event.metaKey || event.altKey || ownedByControl) return;
  if (event.shiftKey && PANS[key]) camera.pan(...PANS[key], true);
  else if (KEYS[key]) KEYS[key](event);
  else return;
  event.preventDefault();
});
// A button that kept the focus after a click would take Space for itself.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

const BUTTONS = {
  back: KEYS.ArrowLeft,
  next: KEYS.ArrowRight,
  play: playOrPause,
  "zoom-in": KEYS["+"],
  "zoom-out": KEYS["-"],
  fit: KEYS.f,
  theme: switchTheme,
};
for (const [id, action] of Object.entries(BUTTONS)) find(`#${id}`).addEventListener("click", action);
for (const tab of find("#phases").children) {
  tab.hidden = !phases.includes(tab.dataset.phase);
  tab.addEventListener("click", showPhase(tab.dataset.phase));
}
for (const mode of ["forward", "reverse"]) {
  const menu = find(`#choose-${mode} select`);
  menu.append(...runsOf(mode).map((run) => new Option(run.name)));
  menu.addEventListener("change", () => {
    chosen[mode] = runsOf(mode)[menu.selectedIndex];
    select(selected);
    enter(phase, 0);
  });
}
find("#slider").addEventListener("input", byHand((event) => go(Number(event.target.value))));
find("#canvas").addEventListener("click", (event) => camera.wasDragged || activate(event.target));
find("#canvas").addEventListener("keyup", (event) => {
  if (event.key === "Tab" && event.target.matches(".card")) {
    camera.reveal(board.view.cards[event.target.dataset.key].bounds);
  }
});

if (data.chart) {
  const chart = find("#layers svg");
  chart.innerHTML = data.chart.svg;
  chart.setAttribute("viewBox", `0 0 ${data.chart.size.join(" ")}`);
  chart.addEventListener("click", (event) => activate(event.target));
  find("#layers").hidden = false;
}
find("#notes").append(...data.notes.map((note) => make("p", "muted", note)));
find("#notes").hidden = !data.notes.length;
openView(0);

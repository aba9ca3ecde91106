// Holds what is being shown, and shows it. page.py describes the data.
const data = JSON.parse(find("#data").textContent);
const camera = new Camera(find("#canvas"), find("#world"));
const numbers = data.model ? new Live(data) : new Recorded(data);
const narrator = new Narrator(data, numbers);
const runs = ["evaluate", "forward", "reverse"].filter((phase) => phase === "evaluate" || numbers.sweeps[phase]);
const phases = ["overview", ...runs];
const inputPanel = data.model && new InputPanel(numbers, show);
const jacobianPanel = data.model && new JacobianPanel(numbers, show);
const LEAST_PIXELS = 11.1; // of the text on cards, where the page's own has 14
const INTRODUCTIONS = {
  overview: data.views[0].cards.some((card) => card.box)
    ? "A pile of cards shows the numbers at its end. Click it for details, and again to open it."
    : "Each card is a value, and each arrow a direct dependence. Click a card for its details.",
  evaluate: "Evaluation works out each value from those before it, and keeps a list of its steps.",
  forward: "Forward mode follows the arrows, and finds how one input moves every node.",
  reverse: "Reverse mode runs against the arrows, and finds how every node moves one output. This is backpropagation.",
};

let board;
// `reached` is the order of the last node whose step is done, which means the same in every view.
const state = { view: 0, phase: "overview", reached: null, selected: null, quiz: false };

const orderOf = (phase, node) => data.nodes[node].order * (phase === "reverse" ? -1 : 1);
const nodeAt = (key) => board.view.cards[key].node;
const isDone = (node) => state.reached !== null && orderOf(state.phase, node) <= state.reached;
const position = () => stops().filter((key) => isDone(nodeAt(key))).length;
const atEnd = () => state.phase === runs.at(-1) && position() === stops().length;
const showsAnswers = () => !state.quiz || atEnd();
// The overview shows the last sweep, whose sums are what most people come for.
const shownRun = () => (state.phase === "overview" ? runs.at(-1) : state.phase);

// The cards at which a phase has something to say, in the order in which it gets there.
function stops(phase = state.phase) {
  const isStop = (key) => phase !== "overview" && !board.view.cards[key].outside && narrator.reaches(phase, nodeAt(key));
  const keys = [...board.view.cards.keys()].filter(isStop);
  return keys.sort((one, other) => orderOf(phase, nodeAt(one)) - orderOf(phase, nodeAt(other)));
}

const isWaiting = (phase, node) => phase === state.phase && narrator.reaches(phase, node) && !isDone(node);

// Whether a quiz keeps a number back. A sweep may use the values, but not the other sweep.
function isSecret(phase, node) {
  if (showsAnswers()) return false;
  if (phase !== "evaluate") return phase !== state.phase || isWaiting(phase, node);
  return Boolean(data.nodes[node].from) && (state.phase === "overview" || isWaiting(phase, node));
}

// The least and the greatest scale of the drawing, which grow with the page's text.
function scales() {
  const growth = parseFloat(getComputedStyle(document.documentElement).fontSize) / 14;
  return [(growth * LEAST_PIXELS) / data.font[0], growth * 1.6];
}

// How well a layout suits the stage: above 1 if all of it can be read at once, or else the share that can.
function merit(layout) {
  const [least] = scales();
  const scale = camera.fitting(layout);
  if (scale >= least) return 1 + Math.min(scale / least, 1.25);
  const { width, height } = camera.box;
  return Math.min(1, width / least / layout.size[0]) * Math.min(1, height / least / layout.size[1]);
}

// Across is best, and two columns serve only where they alone fit.
function bestLayout({ layouts: [across, down, columns] }) {
  const best = merit(down) > 1.05 * merit(across) ? down : across;
  return columns && merit(best) < 1 && merit(columns) > 1 ? columns : best;
}

// The panels stand beside the graph, unless it needs the window's whole width.
function arrange() {
  const meritWith = (place) => {
    document.body.dataset.panels = place;
    return merit(bestLayout(data.views[0]));
  };
  const [below, beside] = [meritWith("below"), meritWith("beside")];
  if (below > 1.1 * beside && !data.chart) document.body.dataset.panels = "below";
  draw();
}

function draw() {
  const view = data.views[state.view];
  const trail = [];
  for (let at = state.view; at !== null; at = data.views[at].parent) trail.unshift(at);
  const crumbs = trail.map((at) => button(() => openView(at), data.views[at].title));
  crumbs.at(-1).disabled = true;
  if (crumbs.length > 4) crumbs.splice(1, crumbs.length - 3, "…");
  find("#crumbs").replaceChildren(...crumbs.flatMap((crumb) => [" › ", crumb]).slice(1));
  find("#trail").hidden = trail.length === 1;
  const labels = view.links.flatMap((link) => (link.label ? [link.label] : []));
  find("#pile").hidden = !view.cards.some((card) => card.box);
  find("#local").hidden = !labels.length;
  find("#grad").hidden = !labels.some((label) => /\bgrad\b/.test(label));
  board = new Board(find("#world"), view, bestLayout(view), data);
  camera.frame(board.layout, scales(), board.bounds(stops("evaluate")[0] ?? 0));
  show();
  follow(false);
}

function show() {
  const [keys, done, run] = [stops(), position(), shownRun()];
  const current = keys[done - 1];
  Object.assign(document.body.dataset, { phase: state.phase, run });
  document.body.classList.toggle("changed", numbers.changed);
  document.body.classList.toggle("quiz", !showsAnswers());
  for (const tab of find("#phases").children) tab.setAttribute("aria-pressed", tab.dataset.phase === state.phase);
  find("#quiz").setAttribute("aria-pressed", state.quiz);
  for (const phase of ["forward", "reverse"]) {
    const [names, chosen] = numbers.choices(phase);
    const menu = find(`#choose-${phase} select`);
    menu.replaceChildren(...names.map((name) => new Option(name)));
    menu.selectedIndex = chosen;
    menu.parentNode.hidden = names.length < 2 || phase !== run;
  }

  board.write(narrator, (phase, node) => isWaiting(phase, node) || isSecret(phase, node));
  board.advance(narrator, state.phase, keys.slice(0, done), keys.slice(done));
  board.label(narrator, !showsAnswers());
  showCaption(current, keys[done]);
  showSteps(run, done);
  const lineOf = (key) => data.nodes[board.view.cards[key]?.node]?.line;
  markCurrent(find("#source ol"), lineOf(state.selected) ?? lineOf(current));
  inputPanel?.show(showsAnswers());
  jacobianPanel?.show(run === "evaluate" ? runs.at(-1) : run, showsAnswers());
  showDetails();

  Object.assign(find("#slider"), { max: keys.length, value: done, disabled: !keys.length });
  find("#count").textContent = keys.length ? `${done} / ${keys.length}` : "";
  find("#more").hidden = done > 0 || camera.fitting(board.layout) >= scales()[0];
  find("#back").disabled = state.phase === "overview";
  find("#next").disabled = atEnd();
}

function showCaption(current, next) {
  const isAsked = state.quiz && next !== undefined;
  const question = isAsked && make("b", "question", ` Next: what is ${narrator.symbol(state.phase, nodeAt(next))}?`);
  if (current === undefined) {
    const lead = state.phase === "overview" ? "Press Play or → to watch the sweeps." : `${narrator.heading(state.phase)}.`;
    const second = state.phase !== "evaluate" || question;
    find("#caption").replaceChildren(
      make("p", "", INTRODUCTIONS[state.phase]),
      second ? make("p", "muted", state.phase !== "evaluate" && lead, question) : "",
    );
    return;
  }
  const [card, step] = [board.view.cards[current], narrator.step(state.phase, nodeAt(current))];
  const point = (term) => (term ? board.trace([term.edge]) : tracePaths(null));
  const where = card.box ? `At the end of ${card.title}. ` : "";
  find("#caption").replaceChildren(make("p", "muted", where + step.says, question), writtenSum(step, point));
}

function showSteps(run, done) {
  const hadFocus = [...find("#tape ol").querySelectorAll("button")].indexOf(document.activeElement);
  const entries = stops(run).map((key, index) => {
    const summary = stepSummary(narrator.step(run, nodeAt(key)), isSecret(run, nodeAt(key)));
    const entry = button(() => go(index + 1, run), ...summary);
    entry.classList.toggle("waiting", run === state.phase && index >= done);
    return entry;
  });
  find("#tape h2").textContent = narrator.heading(run);
  find("#tape ol").replaceChildren(...entries.map((entry) => make("li", "maths", entry)));
  markCurrent(find("#tape ol"), done - 1);
  entries[hadFocus]?.focus({ preventScroll: true });
}

function showDetails() {
  const [key, panel] = [state.selected, find("#details")];
  board.select(key);
  tracePaths(null);
  panel.hidden = key === null;
  if (key === null) return;
  const card = board.view.cards[key];
  const node = data.nodes[card.node];
  const close = button(() => select(null), "×");
  close.className = "icon";
  close.setAttribute("aria-label", "Close the details");
  const open = card.opens !== null && button(() => openView(card.opens), "Open");
  const weights = (numbers.sweeps.reverse && showsAnswers() ? card.weights : []).map(
    (weight) => `Gradient of ${data.nodes[weight].name}: ${inFull(narrator.value("reverse", weight))}`,
  );
  const remarks = [...card.remarks, ...weights, card.box && node && `It ends with ${node.name}:`];
  const bundles = showsAnswers() ? (node?.paths ?? []) : [];
  const parts = [
    make("div", "heading", make("h3", "", card.title), open, close),
    card.trouble && !numbers.changed && make("p", "alarm", card.trouble),
    ...remarks.filter(Boolean).map((remark) => make("p", "", remark)),
    ...bundles.flatMap((bundle) => pathList(bundle, numbers, tracePaths)),
    ...(node ? nodeDetails(card.node, narrator, runs, isSecret, showsAnswers()) : []),
  ];
  panel.replaceChildren(...parts.filter(Boolean));
}

// Lights up some of the selected card's paths or, with null, all of them.
function tracePaths(paths) {
  const bundles = data.nodes[board.view.cards[state.selected]?.node]?.paths ?? [];
  board.trace((paths ?? bundles.flatMap((bundle) => bundle.paths)).flatMap((path) => path.edges));
}

// Keeps the current step in sight, with the cards that it reads. Before the first, shows that one.
function follow(gliding = true) {
  const key = stops()[Math.max(position() - 1, 0)];
  if (key === undefined) return;
  const ends = state.phase === "reverse" ? ["source", "target"] : ["target", "source"];
  camera.reveal(board.bounds(key), board.neighbours(key, ...ends).map((other) => board.bounds(other)), gliding);
}

function go(steps, phase = state.phase) {
  const keys = stops(phase).slice(0, Math.max(steps, 0));
  Object.assign(state, { phase, reached: keys.length ? orderOf(phase, nodeAt(keys.at(-1))) : null });
  show();
  follow();
  remember();
}

// Steps by one, and on into the neighbouring phase at either end.
function step(direction) {
  const target = position() + direction;
  if (target >= 0 && target <= stops().length) return go(target);
  const neighbour = phases[phases.indexOf(state.phase) + direction];
  if (neighbour) go(direction > 0 ? 0 : Infinity, neighbour);
}

function select(key) {
  state.selected = key;
  show();
  if (key === null) return;
  camera.reveal(board.bounds(key), [], false);
  const lit = [...board.cards.keys()].filter((other) => !board.cards[other].matches(".aside"));
  const onScreen = (other) => camera.onScreen(board.bounds(other));
  const controls = [find("#inputs"), find("#jacobian"), find("#transport")].map((each) => each.getBoundingClientRect());
  placeBeside(find("#details"), onScreen(key), camera.box, [...lit.map(onScreen), ...controls]);
  find("#details").scrollTop = 0;
  // On a phone the details cover the foot of the window, and the page scrolls.
  const [card, sheet] = [onScreen(key), find("#details").getBoundingClientRect()];
  if (innerWidth <= 720 && (card.top < 0 || card.bottom > sheet.top)) scrollBy(0, card.bottom - sheet.top + 40);
}

function openView(index, isNew = true) {
  if (index === state.view) return;
  Object.assign(state, { view: index, selected: null });
  draw();
  remember(isNew);
}

function visit([view, key]) {
  openView(view);
  select(key);
}

// The address says what is shown, and each box that is entered gets an entry in the history.
function address() {
  const parts = { view: state.view, phase: state.phase !== "overview" && state.phase, step: position() };
  Object.assign(parts, { inputs: numbers.changed && numbers.inputs, quiz: Number(state.quiz) });
  Object.assign(parts, { seed: numbers.edited?.reverse, direction: numbers.edited?.forward });
  for (const phase of data.model ? [] : runs.slice(1)) parts[phase] = numbers.choices(phase)[1];
  const pairs = Object.entries(parts).filter(([, value]) => value);
  return `#${pairs.map((pair) => pair.join("=").replaceAll("+", "")).join("&")}`;
}

function remember(isNew = false) {
  try {
    history[isNew ? "pushState" : "replaceState"]({ view: state.view }, "", address());
  } catch {
    // A notebook's frame has no history, and Safari refuses many changes in a row.
  }
}

// What does not fit this page is left out.
function restore() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const count = (name) => Math.max(0, parseInt(parts.get(name)) || 0);
  const list = (name, length) => {
    const found = parts.get(name)?.split(",").map(parseFloat);
    return found?.length === length && found.every(Number.isFinite) ? found : undefined;
  };
  if (data.model) {
    numbers.edited = {
      forward: list("direction", numbers.elements.forward.length),
      reverse: list("seed", numbers.elements.reverse.length),
    };
    numbers.setInputs((!data.model.lock && list("inputs", numbers.fields.length)) || numbers.recordedInputs);
  } else {
    for (const phase of runs.slice(1)) numbers.choose(phase, count(phase) % numbers.choices(phase)[0].length);
  }
  const view = count("view") < data.views.length ? count("view") : 0;
  Object.assign(state, { view, phase: "overview", reached: null, selected: null, quiz: count("quiz") > 0 });
  arrange();
  go(count("step"), phases.includes(parts.get("phase")) ? parts.get("phase") : "overview");
  follow(false);
}

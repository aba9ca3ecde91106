// Ties the buttons, keys and clicks to the page, and starts it.
const STEP_MILLISECONDS = 1600;
let timer = null;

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

// The first click or Enter selects a card. The second opens it, or lets go of it.
function activate(target) {
  const key = Number(target.closest("[data-key]")?.dataset.key);
  if (target.closest(".layer")) visit(data.layers[key]);
  else if (!target.closest(".card")) select(null);
  else if (key !== state.selected) select(key);
  else if (board.view.cards[key].opens !== null) openView(board.view.cards[key].opens);
  else select(null);
}

const leaveBox = () => openView(board.view.parent ?? 0);

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
}

function switchQuiz() {
  state.quiz = !state.quiz;
  if (state.quiz && (state.phase === "overview" || atEnd())) go(0, shownRun());
  else go(position());
}

function shareLink() {
  remember();
  const field = find("#address");
  Object.assign(field, { value: location.href, hidden: false });
  field.select();
  navigator.clipboard?.writeText(location.href).catch(() => {}); // the field shows it anyway
}

// Goes to the last step on a line of the source.
function visitLine(line) {
  const onLine = (key) => data.nodes[nodeAt(key)].line === line;
  const index = stops(shownRun()).findLastIndex(onLine);
  if (index >= 0) go(index + 1, shownRun());
}

function moveInChart(bar, direction) {
  const bars = [...find("#layers").querySelectorAll(".layer")];
  const other = bars[bars.indexOf(bar) + direction];
  if (!other) return;
  bar.setAttribute("tabindex", "-1");
  other.setAttribute("tabindex", "0");
  other.focus();
}

const byHand = (action) => (event) => {
  pause();
  action(event);
};
const showPhase = (name) => byHand(() => phases.includes(name) && go(0, name));
const zoomBy = (factor) => () => camera.zoom(factor);
const KEYS = {
  ArrowLeft: byHand(() => step(-1)),
  ArrowRight: byHand(() => step(1)),
  Home: byHand(() => go(0)),
  End: byHand(() => go(Infinity)),
  " ": playOrPause,
  Enter: (event) => event.target.closest("[data-key]") && activate(event.target),
  Escape: () => (state.selected === null ? leaveBox() : select(null)),
  Backspace: leaveBox,
  o: showPhase("overview"),
  e: showPhase("evaluate"),
  w: showPhase("forward"),
  r: showPhase("reverse"),
  q: switchQuiz,
  "+": zoomBy(1.25),
  "=": zoomBy(1.25),
  "-": zoomBy(0.8),
  f: () => camera.frame(board.layout, [0, scales()[1]]),
  t: switchTheme,
};
const PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
const UP_AND_DOWN = { ArrowUp: -1, ArrowDown: 1 };

// The keys that a control with the focus needs for itself. The page gets all others.
function isOwnedBy(control, key) {
  if (control.matches("input[type=number], #address")) return true;
  if (control.matches("#fields [type=range]")) return key.startsWith("Arrow") || ["Home", "End"].includes(key);
  return control.matches("button, summary, select") && [" ", "Enter"].includes(key);
}

addEventListener("keydown", (event) => {
  const [key, control] = [event.key.length === 1 ? event.key.toLowerCase() : event.key, event.target];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (control.matches("input") && ["Enter", "Escape"].includes(key)) control.blur();
  else if (isOwnedBy(control, key)) return;
  else if (event.shiftKey && PANS[key]) camera.pan(...PANS[key], true);
  else if (control.matches(".layer") && UP_AND_DOWN[key]) moveInChart(control, UP_AND_DOWN[key]);
  else if (KEYS[key]) KEYS[key](event);
  else return;
  event.preventDefault();
});
// A button or a slider that kept the focus after a click would take Space or the arrows for itself.
addEventListener("click", (event) => event.detail && event.target.closest("button, [type=range]")?.blur());
addEventListener("change", () => remember());
// A field that is left empty or half typed shows its number again.
addEventListener("focusout", (event) => event.target.matches("[aria-invalid=true]") && setTimeout(show));

const BUTTONS = {
  back: KEYS.ArrowLeft,
  next: KEYS.ArrowRight,
  play: playOrPause,
  "zoom-in": KEYS["+"],
  "zoom-out": KEYS["-"],
  fit: KEYS.f,
  theme: switchTheme,
  quiz: switchQuiz,
  link: shareLink,
  leave: leaveBox,
  reset: () => remember(),
};
for (const [id, action] of Object.entries(BUTTONS)) find(`#${id}`).addEventListener("click", action);
find("#address").addEventListener("blur", (event) => (event.target.hidden = true));
find("#link").hidden = self !== top;
for (const tab of find("#phases").children) {
  tab.hidden = !phases.includes(tab.dataset.phase);
  tab.addEventListener("click", showPhase(tab.dataset.phase));
}
for (const phase of ["forward", "reverse"]) {
  find(`#choose-${phase} select`).addEventListener("change", (event) => {
    numbers.choose(phase, event.target.selectedIndex);
    show();
  });
}
find("#slider").addEventListener("input", byHand((event) => go(Number(event.target.value))));
find("#canvas").addEventListener("click", (event) => camera.wasDragged || activate(event.target));
find("#canvas").addEventListener("keyup", (event) => {
  if (event.key === "Tab" && event.target.matches(".card")) camera.reveal(board.bounds(event.target.dataset.key));
});
addEventListener("popstate", (event) => (event.state ? openView(event.state.view, false) : restore()));
// A phone's window grows and shrinks as its keyboard and its bars come and go.
let width = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== width || innerWidth > 720) arrange();
  width = innerWidth;
});

if (data.chart) {
  const chart = find("#layers svg");
  chart.innerHTML = data.chart.svg;
  chart.setAttribute("viewBox", `0 0 ${data.chart.size.join(" ")}`);
  chart.addEventListener("click", (event) => activate(event.target));
  chart.querySelectorAll(".layer").forEach((bar, index) => {
    bar.setAttribute("role", "button");
    bar.setAttribute("tabindex", index ? "-1" : "0");
  });
}
if (data.anomaly) {
  find("#anomaly pre").textContent = data.anomaly.lines.join("\n");
  const buttons = data.anomaly.causes.map(({ name, what, at }) => button(() => visit(at), `Go to ${name}, which ${what}`));
  find("#causes").append(...buttons);
}
find("#source ol").append(...sourceList(data.source, visitLine).filter(Boolean));
find("#symbolic div").append(...data.symbolic.map((equation) => make("p", "maths answer", equation)));
find("#symbolic div").classList.toggle("short", data.symbolic.every((equation) => equation.length < 25));
find("#cost").textContent = data.cost;
find("#notes").append(...data.notes.map((note) => make("p", "muted", note)));
const SECTIONS = {
  layers: data.chart,
  anomaly: data.anomaly,
  source: data.source.length,
  symbolic: data.symbolic.length,
  jacobian: data.cost,
  notes: data.notes.length,
};
for (const [id, content] of Object.entries(SECTIONS)) find(`#${id}`).hidden = !content;
restore();

// The text round the graph. It is all set as text nodes, so that no name can become markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child));
  return element;
}

function button(action, ...children) {
  const element = make("button", "", ...children);
  element.addEventListener("click", action);
  return element;
}

// A step's sum, one tile to a term. `point` is told of the term under the pointer.
function writtenSum(step, point) {
  const sum = make("div", "sum maths", make("span", "", step.left));
  step.terms.forEach((term, position) => {
    const tile = make("span", "term", term.symbols, term.numbers && make("small", "", term.numbers));
    tile.addEventListener("pointerenter", () => point(term));
    tile.addEventListener("pointerleave", () => point(null));
    sum.append(make("span", "", position ? "+" : "="), tile);
  });
  if (step.omitted) sum.append(make("span", "muted", `+ ${step.omitted}`));
  sum.append(make("span", "", "="), make("b", "", step.result));
  return sum;
}

function stepSummary(step) {
  const joined = (key) =>
    [...step.terms.map((term) => term[key]), step.omitted].filter((text) => text).join(" + ");
  const numbers = step.terms.length > 1 || step.terms[0]?.numbers !== step.result;
  const working = [joined("symbols"), numbers && step.terms[0]?.numbers && joined("numbers")];
  const text = working.filter((part) => part).join(" = ");
  return [`${step.left} = ${step.result}`, text && make("small", "", text)];
}

function nodeDetails(node, runs) {
  const parts = [make("p", "muted", node.about)];
  if (node.place) parts.push(make("h2", "", node.place));
  if (node.code) parts.push(make("pre", "", node.code));
  for (const run of runs) {
    const step = run.steps[node.index];
    if (!step?.terms) continue;
    const [heading, working] = stepSummary(step);
    parts.push(make("h2", run.phase, run.heading), make("p", "maths", heading));
    if (working) parts.push(make("p", "maths muted", working.textContent));
    if (step.elements.length) parts.push(make("pre", "", step.elements.join("\n")));
  }
  if (node.slopes.length) parts.push(make("h2", "", "Local derivatives"));
  return [...parts, ...node.slopes.map((slope) => make("p", "maths", slope))];
}

// The paths from an input to one output. `trace` is told which of them to light up.
function pathList(bundle, trace) {
  const entries = bundle.paths.map((path) => {
    const entry = button(() => trace([path]), path.route, make("small", "", path.product));
    entry.classList.add("maths", "path");
    for (const name of ["pointerenter", "focus"]) entry.addEventListener(name, () => trace([path]));
    for (const name of ["pointerleave", "blur"]) entry.addEventListener(name, () => trace(null));
    return make("li", "", entry);
  });
  return [
    make("h2", "", bundle.heading),
    make("ol", "", ...entries),
    make("p", "maths total", bundle.total),
  ];
}

// The text round the graph. It is all set as text nodes, so that no name can become markup.
const find = (selector) => document.querySelector(selector);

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
    sum.append(make("span", "part", make("span", "", position ? "+" : "="), tile));
  });
  if (step.omitted) sum.append(make("span", "muted", `+ ${step.omitted}`));
  sum.append(make("span", "part", make("span", "", "="), make("b", "", step.result)));
  return sum;
}

// A step on two lines: its result, and how that comes about.
function stepSummary(step, isHidden) {
  if (isHidden) return [`${step.left} = ?`];
  const joined = (key) => [...step.terms.map((term) => term[key]), step.omitted].filter(Boolean).join(" + ");
  const hasNumbers = step.terms.every((term) => term.numbers) && joined("numbers") !== step.result;
  const working = [joined("symbols"), hasNumbers && joined("numbers")].filter(Boolean).join(" = ");
  return [`${step.left} = ${step.result}`, working && make("small", "", working)];
}

function valueLines(text, quantity, working) {
  const lines = corner(quantity).join("\n");
  return [make("p", "maths", text, working), lines && make("pre", "", lines)];
}

// `isHidden(phase, node)` tells what a quiz keeps back, and `showsAll` that it keeps back nothing.
function nodeDetails(index, narrator, phases, isHidden, showsAll) {
  const { data, numbers } = narrator;
  const node = data.nodes[index];
  const source = data.source[node.line];
  const parts = [make("p", "muted", node.about)];
  if (source) parts.push(make("h2", "", `${source.file}, line ${source.line}`), make("pre", "", source.text));
  for (const phase of phases.filter((each) => narrator.reaches(each, index))) {
    const [step, hidden] = [narrator.step(phase, index), isHidden(phase, index)];
    const [text, working] = stepSummary(step, hidden);
    parts.push(make("h2", phase, narrator.heading(phase)), ...valueLines(text, !hidden && step.value, working));
  }
  if (node.constants.length) {
    parts.push(make("h2", "", node.detached && numbers.changed ? "Constants, at the first inputs" : "Constants"));
    for (const [name, value] of node.constants) parts.push(...valueLines(`${name} = ${inFull(value)}`, value));
  }
  if (node.incoming.length && showsAll) {
    parts.push(make("h2", "", "Local derivatives"));
    parts.push(...node.incoming.map((edge) => make("p", "maths", narrator.describe(edge))));
  }
  return parts;
}

// The paths from an input to one output. `trace` is told which of them to light up.
function pathList(bundle, numbers, trace) {
  const products = bundle.paths.map((path) => numbers.product(bundle, path));
  const entries = bundle.paths.map((path, place) => {
    const slopes = numbers.pathSlopes(path);
    const isScalar = slopes.length > 1 && slopes.length === path.edges.length && !slopes.includes(null);
    const factors = isScalar ? `${slopes.map((slope) => factor(slope)).join(" × ")} = ` : "";
    const product = products[place] && make("small", "", factors + inFull(products[place]));
    const entry = button(() => trace([path]), path.route, product);
    entry.classList.add("maths", "path");
    for (const name of ["pointerenter", "focus"]) entry.addEventListener(name, () => trace([path]));
    for (const name of ["pointerleave", "blur"]) entry.addEventListener(name, () => trace(null));
    return make("li", "", entry);
  });
  const total = numbers.product(bundle, null);
  const isSum = bundle.complete && products.length > 1 && total && sizeOf(total.shape) === 1;
  const sum = isSum ? `${products.map((product) => factor(product.numbers[0])).join(" + ")} = ` : "";
  const share = numbers.changed ? `; ${entries.length} of them` : `; the ${entries.length} largest`;
  return [
    make("h2", "", bundle.heading + (bundle.complete ? "" : share)),
    make("ol", "", ...entries),
    total
      ? make("p", "maths total", `${bundle.symbol} = ${sum}${inFull(total)}`)
      : make("p", "muted", "The page does not hold the products. See g.paths(source, target)."),
  ];
}

// The lines of the source, under the name of each file. `jump` is told of a line that is clicked.
function sourceList(lines, jump) {
  return lines.flatMap(({ file, line, text }, index) => {
    const entry = button(() => jump(index), make("span", "muted", String(line)), make("span", "", text));
    return [file !== lines[index - 1]?.file && make("li", "", make("h2", "", file)), make("li", "maths", entry)];
  });
}

// Not scrollIntoView, which would scroll a notebook too.
function markCurrent(list, current) {
  list.querySelectorAll("button").forEach((entry, index) => {
    entry.setAttribute("aria-current", index === current);
    if (index === current) list.scrollTop = entry.offsetTop - (list.clientHeight - entry.offsetHeight) / 2;
  });
}

// Puts a panel beside a rectangle, or at an edge of the stage, where it covers least of the `others`.
function placeBeside(panel, anchor, stage, others) {
  panel.style.removeProperty("--y"); // which limits its height
  const [width, height, gap] = [panel.offsetWidth, panel.offsetHeight, 10];
  const within = (start, length, room) => Math.max(4, Math.min(start, room - length - 4));
  const overlap = (a, b) =>
    Math.max(0, Math.min(a.right, b.right) - Math.max(a.left, b.left)) *
    Math.max(0, Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
  const places = [
    [anchor.right + gap, anchor.top],
    [anchor.left - gap - width, anchor.top],
    [anchor.left, anchor.bottom + gap],
    [anchor.left, anchor.top - gap - height],
    [stage.left, anchor.top],
    [stage.right - width, anchor.top],
    [stage.left, anchor.bottom + gap],
  ].map(([x, y]) => new DOMRect(within(x, width, innerWidth), within(y, height, innerHeight), width, height));
  const cost = (place) => others.reduce((sum, other) => sum + overlap(place, other), 100 * overlap(place, anchor));
  const best = places.reduce((one, other) => (cost(other) < cost(one) ? other : one));
  panel.style.setProperty("--x", `${best.x}px`);
  panel.style.setProperty("--y", `${best.y}px`);
}

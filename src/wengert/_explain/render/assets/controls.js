// What the reader can edit: the inputs, the nudge and the seeds. `changed` is called after an edit.
function numberField(label, accept) {
  const field = make("input", "maths");
  Object.assign(field, { type: "number", step: "any" });
  field.setAttribute("aria-label", label);
  field.addEventListener("input", () => {
    const isNumber = Number.isFinite(field.valueAsNumber);
    field.setAttribute("aria-invalid", !isNumber);
    if (isNumber) accept(field.valueAsNumber);
  });
  return field;
}

// A field that is being typed in keeps its text, which may be half of a number.
function fill(field, number) {
  if (document.activeElement === field) return;
  field.value = Number.isFinite(number) ? Number(number.toPrecision(7)) : "";
  field.removeAttribute("aria-invalid");
}

const replaced = (list, place, item) => list.map((each, index) => (index === place ? item : each));
const cell = (text, className) => make("td", className, text);

class InputPanel {
  constructor(numbers, changed) {
    Object.assign(this, { numbers, lock: numbers.data.model.lock, step: 0.01 });
    const set = (index) => (number) => {
      numbers.setInputs(replaced(numbers.inputs, index, number));
      changed();
    };
    this.rows = numbers.fields.map(({ name }, index) => {
      const [field, slider] = [numberField(name, set(index)), make("input")];
      slider.type = "range";
      slider.setAttribute("aria-label", `Drag ${name}`);
      slider.addEventListener("input", () => set(index)(slider.valueAsNumber));
      field.disabled = slider.disabled = Boolean(this.lock);
      find("#fields").append(make("span", "maths", name), field, slider);
      return { field, slider };
    });
    find("#lock").textContent = this.lock ? `The inputs are locked, because ${this.lock}.` : "";
    find("#nudge").hidden = Boolean(this.lock) || numbers.elements.reverse.length > numbers.data.maxSeed;
    this.menu = find("#nudge select");
    this.menu.append(...numbers.fields.map(({ name }) => new Option(name)));
    const seeded = numbers.fields.findIndex(({ node }) => node in (numbers.first.forward?.seeds ?? {}));
    this.menu.selectedIndex = Math.max(seeded, 0);
    this.menu.addEventListener("change", changed);
    this.stepField = numberField("Size of the nudge", (step) => {
      this.step = step;
      changed();
    });
    find("#nudge p").append(this.stepField);
    find("#reset").addEventListener("click", () => {
      numbers.setInputs(numbers.recordedInputs);
      changed();
    });
    find("#inputs").hidden = !this.rows.length;
  }

  show(showsAnswers) {
    const { numbers } = this;
    this.rows.forEach(({ field, slider }, index) => {
      const number = numbers.inputs[index];
      fill(field, number);
      if (document.activeElement === slider) return;
      // The track reaches as far to either side of 0, and ends on a round number.
      const size = Math.max(...[number, numbers.recordedInputs[index]].map(Math.abs).filter(Number.isFinite), 0) || 1;
      const unit = 10 ** Math.floor(Math.log10(size));
      const reach = Math.max(Math.ceil((2 * size) / unit), 5) * unit;
      Object.assign(slider, { min: -reach, max: reach, step: unit / 100, value: number });
    });
    fill(this.stepField, this.step);
    find("#reset").hidden = !numbers.changed;
    if (!find("#nudge").hidden && this.rows.length) this.showNudge(showsAnswers);
  }

  showNudge(showsAnswers) {
    const { numbers, step } = this;
    const index = this.menu.selectedIndex;
    const column = numbers.elements.forward.indexOf(numbers.fields[index]);
    // In float32, rounding would drown a small change.
    const nudged = numbers.valuesAt(replaced(numbers.inputs, index, numbers.inputs[index] + step), false);
    const values = numbers.valuesAt(numbers.inputs, false);
    const rows = numbers.elements.reverse.map(({ name, node, place }, row) => {
      const slope = numbers.row(row)[column];
      const predicted = `${factor(slope, 4)} × ${factor(step)} = ${shown(slope * step, 4)}`;
      const texts = [predicted, shown(nudged[node][place] - values[node][place], 5)];
      return make("tr", "", make("th", "", name), ...texts.map((text) => cell(showsAnswers ? text : "?")));
    });
    find("#nudge tbody").replaceChildren(...rows);
  }
}

// The matrix, with a weight beside each row or above each column, and the weighted sum.
class JacobianPanel {
  constructor(numbers, changed) {
    this.numbers = numbers;
    const { maxSeed } = numbers.data;
    const { forward: columns, reverse: rows } = numbers.elements;
    this.hasTable = rows.length <= maxSeed && (columns.length <= maxSeed || rows.length > 1);
    this.columns = columns.slice(0, maxSeed);
    this.fields = {};
    for (const [phase, word] of [["forward", "Direction"], ["reverse", "Seed"]]) {
      if (!numbers.first[phase] || numbers.elements[phase].length > maxSeed) continue;
      this.fields[phase] = numbers.elements[phase].map(({ name }, index) =>
        numberField(`${word} of ${name}`, (weight) => {
          numbers.setWeights(phase, replaced(numbers.weights(phase), index, weight));
          changed();
        }),
      );
    }
  }

  // The fields stay in place from one edit to the next, or they would lose the focus.
  build(phase) {
    const rows = this.numbers.elements.reverse;
    const fields = this.fields[phase];
    const [forward, reverse] = ["forward", "reverse"].map((each) => fields && each === phase);
    const head = (text, className) => make("th", className, text);
    this.phase = phase;
    this.entries = rows.map(() => this.columns.map(() => cell("")));
    this.sums = (forward ? rows : this.columns).map(() => cell("", `weighted ${phase}`));
    const names = this.columns.map(({ name }) => head(`∂/∂${name}`));
    const body = rows.map(({ name }, row) =>
      make("tr", "", head(name), reverse && cell(fields[row]), ...this.entries[row], forward && this.sums[row]),
    );
    const total = Object.assign(head("weighted sum", phase), { colSpan: 2 });
    find("#jacobian table").replaceChildren(
      make("tr", "", head(""), reverse && head("seed", phase), ...names, forward && head("sum", phase)),
      forward ? make("tr", "", head("direction", phase), ...fields.map((field) => cell(field))) : "",
      ...body,
      reverse ? make("tr", "total", total, ...this.sums) : "",
    );
    // One long row is the gradient, which the cards show better.
    find("#jacobian table").hidden = !forward && rows.length === 1 && this.columns.length > 4;
    const columns = this.numbers.elements.forward.length;
    const cut = columns > this.columns.length ? ` These are ${this.columns.length} of ${columns} columns.` : "";
    const why = forward
      ? "A forward sweep gives a weighted sum of the columns. The weights are its direction."
      : "A reverse sweep gives a weighted sum of the rows. The weights are the seed that backward() asks for.";
    find("#why").textContent = (fields && !find("#jacobian table").hidden ? why : "") + cut;
  }

  show(phase, showsAnswers) {
    if (!this.hasTable) return;
    if (phase !== this.phase) this.build(phase);
    const { numbers } = this;
    const digits = this.columns.length > 4 ? 3 : 4;
    const write = (element, number) => (element.textContent = showsAnswers ? shown(number, digits) : "?");
    this.entries.forEach((cells, row) => cells.forEach((entry, column) => write(entry, numbers.row(row)[column])));
    if (!this.fields[phase]) return;
    const weights = numbers.weights(phase);
    this.fields[phase].forEach((field, index) => fill(field, weights[index]));
    this.sums.forEach((sum, line) => {
      const entry = (other) => (phase === "forward" ? numbers.row(line)[other] : numbers.row(other)[line]);
      write(sum, weights.reduce((total, weight, other) => (weight ? total + weight * entry(other) : total), 0));
    });
  }
}

// Where the page's numbers come from, and how a step is worded. A sweep has `steps` by node, each
// with its `value`, its `seed` if any, and the first `terms` of the `count` that add up to it.
const MOST_TERMS = 6;

// The numbers as Python found them.
class Recorded {
  changed = false;

  constructor(data) {
    this.data = data;
    this.sweeps = Object.fromEntries([...data.sweeps].reverse().map((sweep) => [sweep.phase, sweep]));
  }

  value(node) {
    return this.data.values[node];
  }

  slope(edge) {
    return this.data.edges[edge].slope;
  }

  formulaHolds() {
    return true;
  }

  summary(edge) {
    return this.data.edges[edge].summary;
  }

  product(bundle, path) {
    return path ? path.product : bundle.total;
  }

  pathSlopes(path) {
    return path.slopes;
  }

  // The names of what a sweep can start from, and which of them it does.
  choices(phase) {
    const sweeps = this.data.sweeps.filter((sweep) => sweep.phase === phase);
    return [sweeps.map((sweep) => sweep.name), sweeps.indexOf(this.sweeps[phase])];
  }

  choose(phase, index) {
    this.sweeps[phase] = this.data.sweeps.filter((sweep) => sweep.phase === phase)[index];
  }
}

// The numbers worked out anew, for the inputs and the seeds that the reader has set.
class Live {
  constructor(data) {
    this.data = data;
    this.model = new Model(data.model);
    this.elements = { forward: data.model.inputs, reverse: data.model.outputs };
    this.fields = data.model.inputs.filter(({ node }) => data.model.editable.includes(node));
    this.first = Object.fromEntries(data.sweeps.map((sweep) => [sweep.phase, sweep]));
    this.edited = {}; // by phase, a weight for each element
    this.setInputs(this.recordedInputs);
  }

  get recordedInputs() {
    return this.fields.map(({ node, place }) => this.model.recorded[node]?.[place]);
  }

  valuesAt(numbers, isRounded) {
    const inputs = new Map(this.data.model.editable.map((node) => [node, [...this.model.recorded[node]]]));
    this.fields.forEach(({ node, place }, index) => (inputs.get(node)[place] = numbers[index]));
    return this.model.evaluate(inputs, isRounded);
  }

  setInputs(numbers) {
    const recorded = this.recordedInputs;
    this.inputs = numbers;
    this.changed = numbers.some((number, index) => !Object.is(number, recorded[index]));
    this.values = this.changed ? this.valuesAt(numbers) : this.model.recorded;
    this.rows = new Map();
    this.sweepAll();
  }

  weights(phase) {
    const { seeds } = this.first[phase];
    return this.edited[phase] ?? this.elements[phase].map(({ node, place }) => Number(seeds[node]?.[place] ?? 0));
  }

  setWeights(phase, weights) {
    this.edited[phase] = weights;
    this.sweepAll();
  }

  seeds(phase) {
    const weights = this.edited[phase];
    const recorded = Object.entries(this.first[phase].seeds);
    if (!weights) return new Map(recorded.map(([node, seed]) => [Number(node), seed.map(Number)]));
    const seeds = new Map();
    this.elements[phase].forEach(({ node }, index) => seeds.set(node, [...(seeds.get(node) ?? []), weights[index]]));
    // A node with no weight takes no part, so that an infinite slope behind it does no harm.
    const weighted = [...seeds].filter(([, seed]) => seed.some(Boolean));
    return weighted.length ? new Map(weighted) : seeds;
  }

  sweepAll() {
    this.sweeps = Object.fromEntries(Object.keys(this.first).map((phase) => [phase, this.sweep(phase)]));
  }

  sweep(phase) {
    const seeds = this.seeds(phase);
    const { found, parts } = this.model.sweep(phase, seeds, this.values);
    const steps = {};
    for (const [node, numbers] of found) {
      steps[node] = { value: this.quantity(node, numbers), seed: this.quantity(node, seeds.get(node)), terms: [], count: 0 };
    }
    this.model.edges.forEach((edge, index) => {
      const [from, to] = phase === "forward" ? [edge.source, edge.target] : [edge.target, edge.source];
      if (parts.has(edge) && steps[to].count++ < MOST_TERMS) {
        steps[to].terms.push({ edge: index, arriving: steps[from].value, value: this.quantity(to, parts.get(edge)) });
      }
    });
    return { ...this.first[phase], ...(this.edited[phase] && this.titles(phase)), steps };
  }

  titles(phase) {
    const [elements, weights] = [this.elements[phase], this.edited[phase]];
    const lone = elements[this.unitPlace(phase)];
    const isPlain = lone && sizeOf(this.model.nodes[lone.node].shape) === 1;
    const subject = isPlain ? lone.name : this.first[phase].letter;
    if (phase === "forward") {
      const along = isPlain ? "" : `, as the inputs move by ${subject}·[${weights.map((x) => shown(x)).join(", ")}]`;
      return { subject, heading: `Forward sweep: every node's derivative with respect to ${subject}${along}` };
    }
    const sum = isPlain ? "" : ` = ${elements.map(({ name }, row) => `${factor(weights[row])}·${name}`).join(" + ")}`;
    return { subject, heading: `Reverse sweep: the derivative of ${subject}${sum} with respect to every node` };
  }

  // Where the seed is 1, if it is 0 everywhere else.
  unitPlace(phase) {
    const weights = this.weights(phase);
    return weights.filter(Boolean).length === 1 ? weights.indexOf(1) : -1;
  }

  // A row of the Jacobian, by input element.
  row(index) {
    if (!this.rows.has(index)) {
      const { node, place } = this.elements.reverse[index];
      const { found } = this.model.sweep("reverse", new Map([[node, this.model.unit(node, place)]]), this.values);
      this.rows.set(index, this.elements.forward.map((input) => found.get(input.node)?.[input.place] ?? 0));
    }
    return this.rows.get(index);
  }

  quantity(node, numbers) {
    return numbers ? { shape: this.model.nodes[node].shape, numbers } : null;
  }

  value(node) {
    return this.quantity(node, this.values[node]);
  }

  slope(edge) {
    const { vjp, source } = this.model.edges[edge];
    return this.model.rounded(source, this.model.run(vjp, this.values, [1]))[0];
  }

  // A formula is that of the branch which its rule took at the recorded inputs.
  formulaHolds(edge) {
    const branches = (values) => this.model.branches(this.model.edges[edge], values);
    return !this.changed || !this.data.edges[edge].isBranch || branches(this.values) === branches(this.model.recorded);
  }

  summary(edge) {
    const { summary, moves, takesGradient } = this.data.edges[edge];
    if (!this.changed || moves) return summary;
    const { source, target, vjp } = this.model.edges[edge];
    const [rows, columns] = [target, source].map((node) => sizeOf(this.model.nodes[node].shape));
    if (takesGradient) return `${rows}×${columns} matrix`;
    const slopes = inFull(this.quantity(source, this.model.run(vjp, this.values, Array(rows).fill(1))));
    return rows > 1 ? `elementwise: ${slopes}` : slopes;
  }

  // Along one path, or with none along all.
  product(bundle, path) {
    if (!this.changed || !bundle.total) return path ? path.product : bundle.total;
    const { source, target, total } = bundle;
    const back = (vector, edge) => this.model.run(this.model.edges[edge].vjp, this.values, vector);
    const rows = this.model.unit(target, 0).map((_, place) => {
      const unit = this.model.unit(target, place);
      if (path) return path.edges.reduceRight(back, unit);
      return this.model.sweep("reverse", new Map([[target, unit]]), this.values).found.get(source) ?? this.model.unit(source, -1);
    });
    return { shape: total.shape, numbers: rows.flat() };
  }

  pathSlopes(path) {
    return path.slopes.map((slope, place) => (slope === null ? null : this.slope(path.edges[place])));
  }

  choices(phase) {
    const elements = this.elements[phase];
    if (!this.first[phase] || elements.length > this.data.maxSeed) return [[], 0];
    const names = elements.map(({ name }) => name);
    const place = this.unitPlace(phase);
    const mixed = phase === "forward" ? "the direction" : "the weighted sum";
    return place < 0 ? [[...names, mixed], names.length] : [names, place];
  }

  choose(phase, index) {
    if (index < this.elements[phase].length) {
      this.setWeights(phase, this.elements[phase].map((_, other) => Number(other === index)));
    }
  }
}

// The words of the steps. A step has a `left` side, `terms` with `symbols` and `numbers`, and a `result`.
class Narrator {
  constructor(data, numbers) {
    Object.assign(this, { data, numbers });
  }

  reaches(phase, node) {
    return node !== null && (phase === "evaluate" || node in this.numbers.sweeps[phase].steps);
  }

  heading(phase) {
    return phase === "evaluate" ? "Evaluation" : this.numbers.sweeps[phase].heading;
  }

  symbol(phase, node) {
    const { name } = this.data.nodes[node];
    const subject = this.numbers.sweeps[phase]?.subject;
    return { evaluate: name, forward: `∂${name}/∂${subject}`, reverse: `∂${subject}/∂${name}` }[phase];
  }

  value(phase, node) {
    if (phase === "evaluate") return this.numbers.value(node);
    if (this.reaches(phase, node)) return this.numbers.sweeps[phase].steps[node].value;
    const { shape } = this.data.nodes[node];
    return { shape, numbers: sizeOf(shape) > 3 ? null : Array(sizeOf(shape)).fill(0), norm: 0 };
  }

  step(phase, node) {
    const value = this.value(phase, node);
    const words = phase === "evaluate" ? this.evaluation(node) : this.sum(phase, node);
    return { left: this.symbol(phase, node), result: inFull(value), value, ...words };
  }

  evaluation(index) {
    const node = this.data.nodes[index];
    if (!node.from) return { says: `${node.name} is given.`, terms: [] };
    const number = (part, place) => {
      if (typeof part === "string") return part;
      const isArgument = /(\(|, )$/.test(node.worked[place - 1]) && /^[,)]/.test(node.worked[place + 1]);
      return (isArgument ? shown : factor)(this.numbers.value(part).numbers[0]);
    };
    const terms = [{ symbols: node.expression, numbers: node.worked.map(number).join("") }];
    return { says: `Work out ${node.name} from ${node.from}.`, terms };
  }

  sum(phase, node) {
    const { terms, count, seed } = this.numbers.sweeps[phase].steps[node];
    const { name } = this.data.nodes[node];
    const start = phase === "forward" ? "direction" : "seed";
    if (!count) return { says: `The sweep starts at ${name}, with its ${start}.`, terms: [] };
    const arrows = phase === "forward" ? `into ${name}` : `out of ${name}`;
    const words = terms.map((term) => this.term(phase, term));
    if (count === 1 && !seed && !words[0].carried) words[0].numbers = ""; // they are the result
    if (seed) words.unshift({ symbols: start, numbers: isListed(seed) ? inFull(seed) : "" });
    return {
      says:
        count === 1
          ? `One arrow ${arrows} counts: apply its local derivative to the derivative at its far end.`
          : `${count} arrows ${arrows} count: apply the chain rule along each, and add up.`,
      terms: words,
      omitted: count > terms.length ? `${count - terms.length} more` : "",
    };
  }

  // Norms do not add up, so the term of a large tensor has no numbers.
  term(phase, { edge: index, arriving, value }) {
    const edge = this.data.edges[index];
    const forward = phase === "forward";
    const product = (local, far, sign) => (forward ? [local, far] : [far, local]).join(` ${sign} `);
    const far = this.symbol(phase, forward ? edge.source : edge.target);
    const rule = this.numbers.formulaHolds(index) && edge.rules?.[phase]?.join(far);
    const words = { edge: index, symbols: rule || product(edge.symbol, far, "·") };
    if (!isListed(value)) return words;
    if (!edge.scalar) return { ...words, numbers: inFull(value) };
    const numbers = product(factor(this.numbers.slope(index)), factor(arriving.numbers[0]), "×");
    return { ...words, numbers, carried: shown(value.numbers[0], 4) };
  }

  formula(edge) {
    return this.numbers.formulaHolds(edge) ? (this.data.edges[edge].formula ?? "") : "";
  }

  // A scalar edge's formula and number.
  local(edge, digits = 6, longest = Infinity) {
    const [formula, slope] = [this.formula(edge), this.numbers.slope(edge)];
    const isIdle = !formula || formula === shown(slope) || formula.length > longest;
    return isIdle ? shown(slope, digits) : `${formula} = ${shown(slope, digits)}`;
  }

  // Any edge's local derivative, as a sentence.
  describe(index) {
    const edge = this.data.edges[index];
    if (edge.scalar) return `${edge.symbol} = ${this.local(index)}`;
    const [formula, summary] = [this.formula(index), this.numbers.summary(index)];
    if (!summary) return `${edge.symbol} is a matrix`;
    if (!formula) return `${edge.symbol}: ${summary}`;
    if (edge.takesGradient) return `${edge.symbol}: ${summary}. It turns grad into ${formula}`;
    return `${edge.symbol} = ${formula}; ${summary}`;
  }
}

// Runs the expressions that live.py exports: each step, and the engine's own rules for each edge.
const FUNCTIONS = {
  ...Object.fromEntries(
    `exp expm1 log log1p log2 log10 sqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh
    atanh hypot abs floor ceil trunc`
      .split(/\s+/)
      .map((name) => [name, Math[name]]),
  ),
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  neg: (x) => -x,
  pow: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b),
  power: (x, exponent) => (Math.abs(exponent) === 0.5 ? Math.sqrt(x) ** (2 * exponent) : x ** exponent),
  sign: (x) => (x > 0) - (x < 0),
  round: (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)),
  maximum: Math.max,
  minimum: Math.min,
  fmod: (a, b) => a % b,
  remainder: (a, b) => (a % b && a % b < 0 !== b < 0 ? (a % b) + b : a % b),
  floor_divide: (a, b) => (b ? Math.round((a - FUNCTIONS.remainder(a, b)) / b) : a / b),
  signbit: (x) => x < 0 || Object.is(x, -0),
  copysign: (a, b) => (FUNCTIONS.signbit(b) ? -Math.abs(a) : Math.abs(a)),
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  gt: (a, b) => a > b,
  ge: (a, b) => a >= b,
  bitwise_and: (a, b) => a && b,
  bitwise_or: (a, b) => a || b,
  bitwise_not: (x) => !x,
  where: (condition, a, b) => (condition ? a : b),
  erf(x) {
    if (!(Math.abs(x) < 6)) return Math.sign(x);
    // This series has terms of one sign, so nothing cancels.
    let sum = 0;
    for (let n = 1, term = x; sum + term !== sum; n += 2, term *= (2 * x * x) / n) sum += term;
    return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
  },
};
const BRANCHING = new Set("eq ne lt le gt ge signbit maximum minimum".split(" "));

// `values` are lists of numbers by node, and seeds and derivatives are maps from nodes to such lists.
class Model {
  constructor({ instructions, nodes, edges }) {
    Object.assign(this, { instructions, nodes, edges });
    this.registers = new Float64Array(instructions.length);
    this.schedules = new Map();
    this.recorded = nodes.map((node) => node.numbers?.map(Number));
  }

  // The instructions that `places` need, in order.
  schedule(places) {
    if (!this.schedules.has(places)) {
      const needed = new Set(places);
      for (const place of needed) {
        const [name, ...operands] = this.instructions[place];
        if (name in FUNCTIONS) operands.forEach((operand) => needed.add(operand));
      }
      this.schedules.set(places, Int32Array.from(needed).sort());
    }
    return this.schedules.get(places);
  }

  run(places, values, vector) {
    const { registers } = this;
    for (const place of this.schedule(places)) {
      const [name, ...operands] = this.instructions[place];
      if (name === "constant") registers[place] = Number(operands[0]);
      else if (name === "value") registers[place] = values[operands[0]][operands[1]];
      else if (name === "vector") registers[place] = vector[operands[0]];
      else registers[place] = FUNCTIONS[name](...operands.map((operand) => registers[operand]));
    }
    return places.map((place) => registers[place]);
  }

  rounded(node, numbers) {
    return this.nodes[node].float32 ? numbers.map(Math.fround) : numbers;
  }

  // Every node's value, where `inputs` replace those that were recorded.
  evaluate(inputs, isRounded = true) {
    const values = [];
    this.nodes.forEach((node, index) => {
      const numbers = node.value ? this.run(node.value, values) : (inputs.get(index) ?? this.recorded[index]);
      values.push(isRounded ? this.rounded(index, numbers) : numbers);
    });
    return values;
  }

  // The derivatives that the seeds lead to, and by edge what it has added to them.
  sweep(phase, seeds, values) {
    const forward = phase === "forward";
    const [found, parts] = [new Map(seeds), new Map()];
    for (const edge of forward ? this.edges : [...this.edges].reverse()) {
      const [from, to] = forward ? [edge.source, edge.target] : [edge.target, edge.source];
      if (!found.has(from)) continue;
      const part = this.rounded(to, this.run(forward ? edge.jvp : edge.vjp, values, found.get(from)));
      parts.set(edge, part);
      found.set(to, this.rounded(to, found.get(to)?.map((sum, place) => sum + part[place]) ?? part));
    }
    return { found, parts };
  }

  unit(node, place) {
    return Array.from({ length: sizeOf(this.nodes[node].shape) }, (_, other) => Number(other === place));
  }

  // Which way each of the choices in an edge's rule goes.
  branches(edge, values) {
    this.run(edge.vjp, values, Array(sizeOf(this.nodes[edge.target].shape)).fill(1));
    const choices = [...this.schedule(edge.vjp)].filter((place) => BRANCHING.has(this.instructions[place][0]));
    const outcome = (place) => {
      const [name, first] = this.instructions[place];
      return name.endsWith("imum") ? this.registers[place] === this.registers[first] : this.registers[place];
    };
    return choices.map(outcome).join();
  }
}

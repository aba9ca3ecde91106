// Numbers as text, as text/numbers.py writes them. A quantity is null if the graph has lost it, or
// has a `shape` and either all its `numbers` or a `norm` and a `corner`.
const MOST_LISTED = 6;

// JSON spells NaN and the infinities as strings. Complex numbers come as text, and stay so.
const decoded = (number) => (["NaN", "Infinity", "-Infinity"].includes(number) ? Number(number) : number);
const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);
const normOf = (quantity) => decoded(quantity.norm) ?? Math.hypot(...quantity.numbers);
const isListed = (quantity) => Boolean(quantity?.numbers) && quantity.numbers.length <= MOST_LISTED;

function shown(given, digits = 6) {
  const number = decoded(given);
  if (typeof number !== "number") return number ?? "gone";
  if (!Number.isFinite(number)) return String(number).replace("Infinity", "inf");
  const [mantissa, exponent] = number.toExponential(digits - 1).split("e");
  if (exponent >= digits && exponent < 6) return number.toFixed(0); // 1277, and not 1.28e+03
  if (exponent >= -4 && exponent < digits) return String(Number(number.toPrecision(digits)));
  return `${Number(mantissa)}e${exponent[0]}${exponent.slice(1).padStart(2, "0")}`;
}

// As it stands in a product or a sum.
function factor(number, digits) {
  const text = shown(number, digits);
  return text.startsWith("-") ? `(${text})` : text;
}

function listed(numbers, shape, digits) {
  if (!shape.length) return shown(numbers[0], digits);
  const length = sizeOf(shape.slice(1));
  const item = (_, row) => listed(numbers.slice(row * length, (row + 1) * length), shape.slice(1), digits);
  return `[${Array.from({ length: shape[0] }, item).join(", ")}]`;
}

// For a card: a number, a few numbers, or the norm of many.
function brief(quantity, digits = 6) {
  if (!quantity) return "gone";
  const size = sizeOf(quantity.shape);
  if (size === 1) return shown(quantity.numbers[0], digits);
  const few = Math.min(digits, 3);
  return size > 3 ? `norm ${shown(normOf(quantity), few)}` : listed(quantity.numbers, [size], few);
}

// For the end of an equation.
function inFull(quantity) {
  if (!quantity) return "gone";
  const { shape } = quantity;
  if (isListed(quantity)) return listed(quantity.numbers, sizeOf(shape) === 1 ? [] : shape);
  const kind = shape.length > 1 ? `${shape.join("×")} tensor` : `vector of ${shape[0]}`;
  return `${kind} with norm ${shown(normOf(quantity), 3)}`;
}

// The lines of a tensor that is too long to list: the top left corner of its first matrix.
function corner(quantity) {
  if (!quantity || isListed(quantity)) return [];
  const [height, width] = [quantity.shape.at(-2) ?? 1, quantity.shape.at(-1)];
  const row = (_, index) => quantity.numbers.slice(index * width, (index + 1) * width).slice(0, MOST_LISTED);
  const rows = quantity.corner ?? Array.from({ length: Math.min(height, MOST_LISTED) }, row);
  const cells = rows.map((numbers) => numbers.map((number) => shown(number, 3)));
  const longest = Math.max(...cells.flat().map((cell) => cell.length));
  const more = width > MOST_LISTED ? " …" : "";
  const lines = cells.map((texts) => texts.map((cell) => cell.padStart(longest)).join(" ") + more);
  return rows.length * width < sizeOf(quantity.shape) ? [...lines, "…".padStart(longest)] : lines;
}

// The drawing of one view, and the numbers and marks that steps and paths put on it.
class Board {
  constructor(world, view, layout, data) {
    // The markup comes from svg.py, which has escaped all text in it.
    world.innerHTML = layout.svg + view.svg;
    Object.assign(this, { world, view, layout, data });
    this.cards = [...world.querySelectorAll(".card")];
    this.links = [...world.querySelectorAll(".link")];
    this.labels = view.links.map((link) => link.label);
    this.cards.forEach((card, key) => {
      card.setAttribute("transform", `translate(${layout.corners[key]})`);
      card.setAttribute("tabindex", "0");
      card.setAttribute("role", "button");
    });
  }

  bounds(key) {
    return [...this.layout.corners[key], ...this.view.cards[key].size];
  }

  // The cards at the other ends of a card's links.
  neighbours(key, near, far) {
    return this.view.links.filter((link) => link[near] === key).map((link) => link[far]);
  }

  // Fills in the rows. `isHidden(phase, node)` tells which numbers wait for their step.
  write(narrator, isHidden) {
    this.view.cards.forEach((card, key) => {
      for (const row of this.cards[key].querySelectorAll(".row")) {
        const phase = row.matches(".value") ? "evaluate" : row.classList[1];
        const value = narrator.value(phase, card.node);
        const label = row.querySelector(".name");
        const room = (card.size[0] - Number(label.getAttribute("x")) - 6) / this.data.font[1];
        const texts = isHidden(phase, card.node) ? ["?"] : [6, 5, 4, 3, 2, 1].map((digits) => brief(value, digits));
        const names = this.rowNames(narrator, phase, card);
        // A number gives up digits for the name, down to three, and then the name gives way.
        const fits = (name) => (text) => name.length + 1 + text.length <= room;
        const name = names.find((each) => texts.slice(0, 4).some(fits(each))) ?? "";
        label.textContent = name;
        row.querySelector(".number").textContent = texts.find(fits(name)) ?? texts.at(-1);
      }
    });
  }

  rowNames(narrator, phase, card) {
    const { shape } = this.data.nodes[card.node];
    if (phase === "evaluate") return [sizeOf(shape) > 3 ? shape.join("×") : "value"];
    const word = phase === "forward" ? "tangent" : "gradient";
    return card.box ? [word] : [narrator.symbol(phase, card.node), word];
  }

  // Fills in the labels. With `isQuiz`, only those of the links that the sweep has used.
  label(narrator, isQuiz) {
    this.view.links.forEach(({ edges: [index] }, key) => {
      if (!this.labels[key]) return;
      const edge = this.data.edges[index];
      const digits = narrator.numbers.changed ? 3 : 6;
      let text = edge.moves || narrator.numbers.formulaHolds(index) ? this.labels[key] : "";
      if (edge.scalar) text = narrator.local(index, digits, this.data.maxFormula);
      if (isQuiz && !this.links[key].matches(".used")) text = "?";
      const width = text ? [...text].length * this.data.font[1] + 10 : 0;
      this.links[key].querySelector(".label text").textContent = text;
      this.links[key].querySelector(".label rect").setAttribute("x", -width / 2);
      this.links[key].querySelector(".label rect").setAttribute("width", width);
    });
  }

  // Marks the cards that wait, the links by which the others were reached, and the last of them.
  advance(narrator, phase, done, waiting) {
    const current = done.at(-1);
    const [near, far] = phase === "reverse" ? ["source", "target"] : ["target", "source"];
    this.cards.forEach((card, key) => {
      card.classList.toggle("current", key === current);
      card.classList.toggle("waiting", waiting.includes(key));
    });
    this.view.links.forEach((link, key) => {
      const used = done.includes(link[near]) && narrator.reaches(phase, this.view.cards[link[far]].node);
      this.links[key].classList.toggle("used", used);
      this.links[key].classList.toggle("current", used && link[near] === current);
    });
    for (const badge of this.world.querySelectorAll(".carried")) badge.remove();
    if (current === undefined) return;
    const { terms } = narrator.step(phase, this.view.cards[current].node);
    this.view.links.forEach((link, key) => {
      const carried = terms.filter((term) => term.carried && link.edges.includes(term.edge));
      if (this.layout.labels[key] && carried.length) this.badge(key, `${phase === "reverse" ? "◀" : "▶"} ${carried[0].carried}`);
    });
  }

  // What an arrow carries, beside its label.
  badge(key, text) {
    const add = (parent, tag, attributes) => {
      const element = parent.appendChild(document.createElementNS(this.world.namespaceURI, tag));
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
      return element;
    };
    const width = text.length * this.data.font[1] + 10;
    const [x, y] = this.layout.labels[key];
    const reach = (this.labels[key].length * this.data.font[1] + width) / 2 + 7;
    const place = this.layout === this.view.layouts[0] ? [x, y + 8] : [x + reach, y - 9];
    const group = add(this.world, "g", { class: "carried", transform: `translate(${place})` });
    add(group, "rect", { x: -width / 2, width, height: 18, rx: 6 });
    add(group, "text", { y: 13.2, "font-size": this.data.font[0] }).textContent = text;
  }

  select(key) {
    this.cards.forEach((card, other) => card.classList.toggle("selected", other === key));
  }

  // Lights up the links that hold any of `edges`, and fades the rest. With null, fades nothing.
  trace(edges) {
    const wanted = new Set(edges);
    const touched = new Set();
    this.view.links.forEach((link, key) => {
      const lit = link.edges.some((edge) => wanted.has(edge));
      if (lit) touched.add(link.source).add(link.target);
      this.links[key].classList.toggle("on-path", lit);
    });
    const fading = touched.size > 0;
    for (const link of this.links) link.classList.toggle("aside", fading && !link.matches(".on-path"));
    this.cards.forEach((card, key) => card.classList.toggle("aside", fading && !touched.has(key)));
  }
}

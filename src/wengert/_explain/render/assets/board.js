// The drawing of one view, and the marks that steps and paths put on it.
class Board {
  constructor(world, view) {
    // The markup comes from svg.py, which has escaped all text in it.
    world.innerHTML = view.svg;
    this.world = world;
    this.view = view;
    this.cards = [...world.querySelectorAll(".card")];
    this.links = [...world.querySelectorAll(".link")];
    for (const card of this.cards) {
      card.setAttribute("tabindex", "0");
      card.setAttribute("role", "button");
    }
  }

  // The cards at which a run has something to say, in the order in which it gets there.
  stops(run) {
    const keys = [...this.view.cards.keys()].filter((key) => {
      const card = this.view.cards[key];
      return !card.outside && run.steps[card.node]?.terms;
    });
    return run.phase === "reverse" ? keys.reverse() : keys;
  }

  // Fills in the rows of `runs`, but leaves those of `active` blank on the cards still `waiting`.
  write(runs, active, waiting) {
    this.view.cards.forEach((card, key) => {
      this.cards[key].classList.toggle("waiting", waiting.has(key));
      for (const run of runs) {
        const row = this.cards[key].querySelector(run.phase === "evaluate" ? ".value" : `.${run.phase}`);
        const step = run.steps[card.node];
        if (!row || !step) continue;
        row.querySelector(".name").textContent = step.name;
        row.querySelector(".number").textContent = run === active && waiting.has(key) ? "?" : step.number;
      }
    });
  }

  // Marks the links by which `run` has reached the cards `done`, and the last of those.
  advance(run, done) {
    const current = done.at(-1);
    const [near, far] = run?.phase === "reverse" ? ["source", "target"] : ["target", "source"];
    const reached = new Set(done);
    this.cards.forEach((card, key) => card.classList.toggle("current", key === current));
    this.view.links.forEach((link, key) => {
      const used = reached.has(link[near]) && Boolean(run.steps[this.view.cards[link[far]].node]?.terms);
      this.links[key].classList.toggle("used", used);
      this.links[key].classList.toggle("current", used && link[near] === current);
    });
    for (const badge of this.world.querySelectorAll(".carried")) badge.remove();
    if (current === undefined) return;
    const { terms } = run.steps[this.view.cards[current].node];
    for (const link of this.view.links) {
      const carried = terms.filter((term) => term.carried && link.edges.includes(term.edge));
      if (link.label && carried.length) this.badge(link, carried.map((term) => term.carried).join(", "));
    }
  }

  badge(link, text) {
    const add = (parent, tag, attributes) => {
      const element = parent.appendChild(document.createElementNS(this.world.namespaceURI, tag));
      for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
      return element;
    };
    const [x, y] = link.label;
    const width = text.length * 7.3 + 16;
    const group = add(this.world, "g", { class: "carried", transform: `translate(${x},${y + 3})` });
    add(group, "rect", { x: -width / 2, width, height: 21, rx: 6 });
    add(group, "text", { y: 15 }).textContent = text;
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

// Pan and zoom: by dragging, pinching, the wheel, or calls from the buttons and keys.
class Camera {
  constructor(canvas, world) {
    Object.assign(this, { canvas, world, x: 0, y: 0, scale: 1, size: [1, 1], moved: false });
    this.pointers = new Map();
    canvas.addEventListener("pointerdown", (event) => {
      this.pointers.set(event.pointerId, event);
      this.travel = 0;
    });
    canvas.addEventListener("pointermove", (event) => this.drag(event));
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, (event) => this.pointers.delete(event.pointerId));
    }
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    new ResizeObserver(() => this.moved || this.frame(this.size)).observe(canvas.parentNode);
  }

  get box() {
    return this.canvas.getBoundingClientRect();
  }

  get wasDragged() {
    return this.travel > 4;
  }

  // Shows a new drawing whole, or its start if the whole would be too small to read.
  frame(size, smallest = 0.45) {
    this.size = size;
    const { width, height } = this.box;
    const [side, top] = [16, 40];
    const fitting = Math.min((width - 2 * side) / size[0], (height - 2 * top) / size[1], 1.4);
    this.scale = Math.max(fitting, smallest, 0.01);
    this.x = Math.max(side, (width - size[0] * this.scale) / 2);
    this.y = Math.max(top, (height - size[1] * this.scale) / 2);
    this.apply();
    this.moved = smallest === 0;
  }

  fit() {
    this.frame(this.size, 0);
  }

  pan(dx, dy, gliding = false) {
    this.x += dx;
    this.y += dy;
    this.apply(gliding);
  }

  zoom(factor, x = this.box.width / 2, y = this.box.height / 2) {
    const scale = Math.min(6, Math.max(0.01, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  // Centres a rectangle of the drawing, unless it is in sight already.
  reveal([x, y, width, height]) {
    const shift = (start, length, room) =>
      start >= 0 && start + length <= room ? 0 : room / 2 - start - length / 2;
    const dx = shift(this.x + x * this.scale, width * this.scale, this.box.width);
    const dy = shift(this.y + y * this.scale, height * this.scale, this.box.height);
    if (dx || dy) this.pan(dx, dy, true);
  }

  apply(gliding = false) {
    this.moved = true;
    this.world.classList.toggle("gliding", gliding);
    this.world.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId);
    if (!last) return;
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    this.pointers.set(event.pointerId, event);
    this.travel += Math.hypot(dx, dy);
    if (!this.wasDragged) return;
    // Capturing any earlier would take clicks away from the cards.
    this.canvas.setPointerCapture(event.pointerId);
    if (!other) return this.pan(dx, dy);
    const gap = (pointer) =>
      Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    this.zoom(gap(event) / gap(last), other.clientX - this.box.x, other.clientY - this.box.y);
  }

  wheel(event) {
    // In a notebook the wheel scrolls the notebook, until the picture has been clicked.
    if (self !== top && !document.hasFocus() && !event.ctrlKey) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 20 : 1);
    const rate = event.ctrlKey ? 0.008 : 0.002;
    this.zoom(Math.exp(-pixels * rate), event.clientX - this.box.x, event.clientY - this.box.y);
  }
}

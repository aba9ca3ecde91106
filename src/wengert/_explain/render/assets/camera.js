// Pan and zoom: by dragging, pinching, the wheel, or calls from the buttons and keys.
class Camera {
  constructor(canvas, world) {
    Object.assign(this, { canvas, world, x: 0, y: 0, scale: 1, size: [1, 1], margin: 0 });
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
  }

  get box() {
    return this.canvas.getBoundingClientRect();
  }

  get wasDragged() {
    return this.travel > 4;
  }

  // The scale at which all of a layout is in sight.
  fitting({ size, margin }) {
    const { width, height } = this.box;
    return Math.min(width / (size[0] + 2 * margin), height / (size[1] + 2 * margin));
  }

  // Shows a layout whole, or the part round `start` if the whole would be smaller than `least`.
  frame(layout, [least, most], start = [0, 0, 0, 0]) {
    Object.assign(this, { size: layout.size, margin: layout.margin });
    this.scale = Math.max(Math.min(this.fitting(layout), most), least, 0.01);
    [this.x, this.y] = [0, 1].map((axis) => this.centred(start, axis));
    this.apply();
  }

  // The offset that centres a rectangle, as far as the drawing then still fills the window.
  centred(rectangle, axis) {
    const room = axis ? this.box.height : this.box.width;
    const [length, margin] = [this.size[axis] * this.scale, this.margin * this.scale];
    if (length + 2 * margin <= room + 1) return (room - length) / 2;
    const offset = room / 2 - (rectangle[axis] + rectangle[axis + 2] / 2) * this.scale;
    return Math.max(room - length - margin, Math.min(margin, offset));
  }

  pan(dx, dy, gliding = false) {
    this.x += dx;
    this.y += dy;
    this.apply(gliding);
  }

  zoom(factor, x = this.box.width / 2, y = this.box.height / 2) {
    const scale = Math.min(8, Math.max(0.01, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  // Brings a rectangle of the drawing into sight, along with the `others` if there is room.
  reveal(rectangle, others = [], gliding = true) {
    const all = [rectangle, ...others];
    const shifts = [0, 1].map((axis) => {
      const [room, offset] = axis ? [this.box.height, this.y] : [this.box.width, this.x];
      const low = Math.min(...all.map((each) => each[axis]));
      const length = Math.max(...all.map((each) => each[axis] + each[axis + 2])) - low;
      const wanted = (length + this.margin) * this.scale <= room ? [low, low, length, length] : rectangle;
      const start = offset + wanted[axis] * this.scale;
      return start >= 0 && start + wanted[axis + 2] * this.scale <= room ? 0 : this.centred(wanted, axis) - offset;
    });
    if (shifts.some(Boolean)) this.pan(...shifts, gliding);
  }

  // Where a rectangle of the drawing is in the window.
  onScreen([x, y, width, height]) {
    const { box, scale } = this;
    return new DOMRect(box.x + this.x + x * scale, box.y + this.y + y * scale, width * scale, height * scale);
  }

  apply(gliding = false) {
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

// Pictures that pan and zoom together. Each fetches only what it shows, at the screen's resolution.

import { $, cleared, coalesced } from "./page.js";

const MOST_ZOOM = 64;

export class Pictures {
  panes = [];
  marks = []; // { box, colour, label }
  cursor = null; // the pixel under the pointer, as [x, y]
  onhover = () => {};
  onmark = null; // called with the box of a click or a shift-drag
  #view = null; // { x, y, scale }: the centre, and screen pixels per pixel; null fits the picture
  #dragged = null;

  constructor() {
    $("fit").onclick = () => this.#show(null);
    $("pixels").onclick = () => this.#show({ ...this.view, scale: 8 });
  }

  // `fetchPicture(box, step)` gives an image file of every `step`th pixel in the box, or null if there is none yet.
  // With `whole`, it gives all of a picture that is too coarse to be worth cropping.
  add(canvas, size, fetchPicture, whole = false) {
    const pane = { canvas, size, shown: null };
    pane.refresh = coalesced(async () => {
      const step = Math.max(1, Math.floor(1 / (this.view.scale * devicePixelRatio)));
      const low = this.#pixelAt(pane, 0, 0).map((value) => Math.max(0, Math.floor(value / step) * step));
      const far = this.#pixelAt(pane, canvas.clientWidth, canvas.clientHeight);
      const high = far.map((value, axis) => Math.min(pane.size[axis], Math.ceil(value)));
      if (high[0] <= low[0] || high[1] <= low[1]) return;
      const box = whole ? [0, 0, ...size] : [...low, ...high];
      const file = await fetchPicture(box, step);
      if (!file) return;
      const bitmap = await createImageBitmap(file);
      pane.shown?.bitmap.close();
      pane.shown = { bitmap, box };
      this.#draw(pane);
      canvas.dataset.pictures = 1 + +(canvas.dataset.pictures ?? 0);
    });
    this.panes.push(pane);
    this.#listen(pane);
    new ResizeObserver(() => this.#show(this.#view)).observe(canvas);
    return pane;
  }

  get view() {
    return this.#view ?? this.#fitted;
  }

  get #fitted() {
    const { canvas } = this.panes[0];
    const [width, height] = [0, 1].map((axis) => Math.max(...this.panes.map((pane) => pane.size[axis])));
    return { x: width / 2, y: height / 2, scale: Math.min(canvas.clientWidth / width, canvas.clientHeight / height) || 1 };
  }

  draw() {
    for (const pane of this.panes) this.#draw(pane);
  }

  refresh() {
    for (const pane of this.panes) pane.refresh();
  }

  #show(view) {
    const { x, y } = this.#fitted;
    const within = (value, most) => Math.min(Math.max(value, 0), most);
    this.#view = view && { ...view, x: within(view.x, 2 * x), y: within(view.y, 2 * y) };
    $("zoom").textContent = `${Math.round(100 * this.view.scale)}%`;
    this.draw();
    this.refresh();
  }

  #pixelAt({ canvas }, across, down) {
    const { x, y, scale } = this.view;
    return [x + (across - canvas.clientWidth / 2) / scale, y + (down - canvas.clientHeight / 2) / scale];
  }

  #draw(pane) {
    const context = cleared(pane.canvas);
    const { scale } = this.view;
    const [x, y] = this.#pixelAt(pane, 0, 0);
    const onScreen = ([left, top, right, bottom]) => [left - x, top - y, right - left, bottom - top].map((n) => n * scale);
    context.imageSmoothingEnabled = scale < 2;
    context.imageSmoothingQuality = "medium";
    if (pane.shown) context.drawImage(pane.shown.bitmap, ...onScreen(pane.shown.box));
    for (const { box, colour, label } of [...this.marks, this.#dragged].filter(Boolean)) {
      const [left, top, width, height] = onScreen(box);
      const margin = Math.max(0, (8 - Math.max(width, height)) / 2);
      for (const [strokeStyle, lineWidth] of [["#000", 3.5], [colour, 1.5]]) {
        Object.assign(context, { strokeStyle, lineWidth, fillStyle: colour });
        context.strokeRect(left - margin, top - margin, width + 2 * margin, height + 2 * margin);
        context[strokeStyle === colour ? "fillText" : "strokeText"](label, left - margin, top - margin - 5);
      }
    }
  }

  #listen(pane) {
    const { canvas } = pane;
    const at = (event) => this.#pixelAt(pane, event.offsetX, event.offsetY);
    const inside = (pixel) => pixel.every((value, axis) => value >= 0 && value < pane.size[axis]);
    const nearest = (pixel) => pixel.map((value, axis) => Math.min(Math.max(Math.floor(value), 0), pane.size[axis] - 1));
    const between = (a, b) => [...a.map((n, axis) => Math.min(n, b[axis])), ...a.map((n, axis) => Math.max(n, b[axis]) + 1)];
    let press = null;

    canvas.onpointerdown = (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      press = { event, pixel: at(event), moved: false };
    };
    canvas.onpointermove = (event) => {
      const pixel = at(event);
      if (press) press.moved ||= Math.hypot(event.offsetX - press.event.offsetX, event.offsetY - press.event.offsetY) > 3;
      if (press?.moved && press.event.shiftKey && this.onmark) {
        this.#dragged = { box: between(nearest(press.pixel), nearest(pixel)), colour: "#fff", label: "" };
        this.draw();
      } else if (press?.moved) {
        const { x, y, scale } = this.view;
        this.#show({ x: x + press.pixel[0] - pixel[0], y: y + press.pixel[1] - pixel[1], scale });
      } else if (inside(pixel)) {
        this.cursor = nearest(pixel);
        this.onhover();
      }
    };
    canvas.onpointerup = () => {
      const clicked = press && !press.moved && inside(press.pixel);
      const box = clicked ? between(nearest(press.pixel), nearest(press.pixel)) : this.#dragged?.box;
      press = this.#dragged = null;
      if (box) this.onmark?.(box);
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      const { x, y, scale } = this.view;
      const [fixedX, fixedY] = at(event);
      const notches = event.deltaY / (event.deltaMode ? 3 : 100);
      const next = Math.min(scale * 1.4 ** -notches, Math.max(MOST_ZOOM, this.#fitted.scale));
      const kept = scale / next;
      const zoomed = { x: fixedX + (x - fixedX) * kept, y: fixedY + (y - fixedY) * kept, scale: next };
      this.#show(next > this.#fitted.scale ? zoomed : null);
    };
  }
}

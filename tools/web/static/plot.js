import { cleared, digits } from "./page.js";

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((multiple) => multiple * power >= rough) * power;
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

// Curves are { x, y, colour, dashed, filled }; a null in y leaves a gap. `rule` marks one x.
export function plot(canvas, curves, { unit = "", rule = null, scaled = true } = {}) {
  const context = cleared(canvas);
  if (!curves.length) return;
  const xs = curves.flatMap((curve) => [curve.x[0], curve.x.at(-1)]);
  const ys = curves.flatMap((curve) => curve.y);
  const [x0, y0] = [Math.min(...xs), ys.reduce((low, y) => Math.min(low, y), 0)];
  const x1 = Math.max(...xs, x0 + 1e-3);
  const highest = ys.reduce((high, y) => Math.max(high, y), 0);
  const y1 = highest > y0 ? y0 + 1.05 * (highest - y0) : 1;
  const [left, right, top, bottom] = [scaled ? 48 : 6, canvas.clientWidth - 24, 8, canvas.clientHeight - 20];
  const across = (x) => left + ((x - x0) / (x1 - x0)) * (right - left);
  const down = (y) => bottom - ((y - y0) / (y1 - y0)) * (bottom - top);

  function write(text, align, x, y) {
    Object.assign(context, { fillStyle: "#a0a7b4", textAlign: align, textBaseline: "middle" });
    context.fillText(text, x, y);
    context.fillStyle = "#3a3f49";
  }
  ticks(x0, x1, 5).forEach((x, index, all) => {
    write(digits(x, 6) + (index === all.length - 1 ? unit : ""), "center", across(x), bottom + 12);
    context.fillRect(Math.round(across(x)), top, 1, bottom - top);
  });
  for (const y of scaled ? ticks(y0, y1, (bottom - top) / 28) : []) {
    write(Math.abs(y) >= 1e5 || (y && Math.abs(y) < 1e-3) ? y.toExponential(1) : digits(y), "right", left - 5, down(y));
    context.fillRect(left, Math.round(down(y)), right - left, 1);
  }
  context.fillStyle = "#e4e6ea";
  if (rule !== null) context.fillRect(Math.round(across(rule)), top, 1, bottom - top);
  for (const { x, y, colour, dashed, filled } of curves) {
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: 1.75, lineCap: "round" });
    context.setLineDash(dashed ? [4, 5] : []);
    context.beginPath();
    y.forEach((value, index) => {
      if (value === null) return;
      if (filled) return context.fillRect(across(x[index]), down(value), (right - left) / x.length + 0.5, bottom - down(value));
      if ((y[index - 1] ?? null) === null) context.moveTo(across(x[index]), down(value));
      context.lineTo(across(x[index]), down(value));
    });
    context.stroke();
  }
}

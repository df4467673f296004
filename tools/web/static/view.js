import { $, address, coalesced, complain, digits, download, get } from "./page.js";
import { Pictures } from "./picture.js";
import { plot } from "./plot.js";

const COLOURS = ["#62b0ff", "#ffb347", "#6fdc8c", "#ff7eb6", "#be95ff", "#f4e04d", "#3ddbd9", "#ff6b6b"];

const cubes = await get("cubes");
const pictures = new Pictures();
const unit = cubes[0].in_nm ? " nm" : "";
const stem = (cube) => cube.name.replace(/\.[^.]*$/, "");
let hovered = null;

// The chosen band's wavelength, or null for colour.
const chosen = () => ($("single").checked ? cubes[0].axis[$("band").value] : null);

function nearestBand({ axis }) {
  const distances = axis.map((position) => Math.abs(position - chosen()));
  return chosen() === null ? null : distances.indexOf(Math.min(...distances));
}

function pictureValues(index, box, step) {
  return { second: index > 0, box, step, band: nearestBand(cubes[index]), brightness: 2 ** $("brightness").value };
}

function drawSpectra() {
  const curves = [hovered, ...pictures.marks].filter(Boolean).flatMap(({ spectra, colour }) =>
    spectra.flatMap((y, index) => {
      if (!y) return [];
      const peak = ($("normalise").checked && Math.max(...y.map(Math.abs))) || 1;
      return { x: cubes[index].axis, y: y.map((value) => value && value / peak), colour, dashed: index > 0 };
    }),
  );
  plot($("spectra"), curves, { unit, rule: chosen() });
}

function showMarks() {
  const items = pictures.marks.map((mark, index) => {
    Object.assign(mark, { label: `${index + 1}`, colour: COLOURS[index % COLOURS.length] });
    const [left, top, right, bottom] = mark.box;
    const size = (right - left) * (bottom - top) > 1 ? `, mean of ${right - left} × ${bottom - top}` : "";
    const item = Object.assign(document.createElement("li"), { textContent: `${mark.label}: x ${left}, y ${top}${size}` });
    const remove = Object.assign(document.createElement("button"), { textContent: "Remove" });
    remove.onclick = () => {
      pictures.marks.splice(index, 1);
      showMarks();
    };
    item.style.color = mark.colour;
    item.append(remove);
    return item;
  });
  $("marks").replaceChildren(...items);
  $("csv").disabled = $("clear").disabled = !items.length;
  pictures.draw();
  drawSpectra();
}

function showChoice() {
  const position = cubes[0].axis[$("band").value];
  $("wavelength").value = digits(position, 6) + unit;
  cubes.forEach((cube, index) => {
    const band = nearestBand(cube);
    const showing = band === null ? "" : `, ${unit ? "" : "band "}${digits(cube.axis[band], 6)}${unit}`;
    $(`name${index}`).textContent = (cubes.length > 1 ? `${"AB"[index]}: ` : "") + cube.name + showing;
  });
  pictures.refresh();
  drawSpectra();
}

pictures.onmark = (box) =>
  get("spectra", { box }).then((spectra) => {
    pictures.marks.push({ box, spectra });
    showMarks();
  }, complain);

pictures.onhover = coalesced(async () => {
  const [x, y] = pictures.cursor;
  hovered = { spectra: await get("spectra", { box: [x, y, x + 1, y + 1] }), colour: "#8a919e" };
  const values = hovered.spectra.map((spectrum, index) => spectrum?.[nearestBand(cubes[index])] ?? null);
  $("cursor").textContent = `x ${x}, y ${y}` + (chosen() === null ? "" : `: ${values.map((value) => digits(value, 5)).join(" and ")}`);
  drawSpectra();
});

$("second").hidden = $("legend").hidden = cubes.length < 2;
cubes.forEach((cube, index) => {
  const [, height, width] = cube.shape;
  pictures.add($(`picture${index}`), [width, height], (box, step) => get("picture", pictureValues(index, box, step)));
  $(`png${index}`).onclick = () => {
    const band = chosen() === null ? "colour" : `${cube.axis[nearestBand(cube)]}${unit.trim()}`;
    const values = { ...pictureValues(index, [0, 0, width, height], 1), export: true };
    download(address("picture", values), `${stem(cube)}_${band}.png`);
  };
});
$("band").max = cubes[0].axis.length - 1;
$("band").value = cubes[0].axis.length >> 1;
$("band").oninput = () => {
  $("single").checked = true;
  showChoice();
};
$("colour").oninput = $("single").oninput = $("brightness").oninput = showChoice;
$("normalise").oninput = drawSpectra;
$("csv").onclick = () => download(address("csv", { boxes: pictures.marks.map((mark) => mark.box) }), `${stem(cubes[0])}_spectra.csv`);
$("clear").onclick = () => {
  pictures.marks = [];
  showMarks();
};
$("about").textContent = cubes
  .map(({ name, shape: [bands, height, width], units, metadata }) => {
    const notes = Object.entries({ units, ...metadata });
    const lines = notes.map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
    return [name, `${width} × ${height} pixels, ${bands} bands`, ...lines].join("\n");
  })
  .join("\n\n");
document.title = `${cubes[0].name} - ddcassi view`;
showMarks();
showChoice();

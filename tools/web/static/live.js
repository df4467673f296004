import { $, digits, get, post } from "./page.js";
import { Pictures } from "./picture.js";
import { plot } from "./plot.js";

const bench = await get("bench");
const pictures = new Pictures();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const painted = () => new Promise(requestAnimationFrame); // never comes in a hidden tab, which then costs nothing
let status = { number: 0 };
let best = {};
let narrow = false; // whether the frame may be of the prism check, whose contrast is far higher

$("second").hidden = $("calibrated").hidden = !bench.calibrated;
[$("first-nm").value, $("second-nm").value] = bench.wavelengths_nm;
const frame = pictures.add($("frame"), bench.size, (box, step) =>
  status.number ? get("frame", { box, step, stretch: $("stretch").checked }) : null,
);
const cursor = () => pictures.cursor ?? bench.size.map((length) => length >> 1);

function showFocus(contrast) {
  const cells = Object.entries(contrast).map(([place, value]) => {
    best[place] = Math.max(best[place] ?? 0, narrow ? 0 : value);
    const cell = Object.assign(document.createElement("div"), { title: `${place}: best ${(100 * best[place]).toFixed(1)}%` });
    cell.append(`${(100 * value).toFixed(1)}%`, Object.assign(document.createElement("meter"), { max: best[place], value }));
    return cell;
  });
  $("focus").replaceChildren(...cells);
}

function showPrisms({ running, prompt, error, scene_px, mask_px }) {
  const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
  const moved = (what, shift) => (shift ? `${what} moved x ${signed(shift[0])}, y ${signed(shift[1])} px` : `${what} was not found in both.`);
  $("measure").textContent = running ? "Stop" : "Measure";
  $("asking").hidden = !prompt;
  $("prompt").textContent = prompt;
  $("scene-moved").textContent = error ?? (scene_px === undefined ? "" : moved("The scene", scene_px));
  $("mask-moved").textContent = mask_px === undefined ? "" : moved("The mask", mask_px);
}

function showControls({ settings, recorded, prisms, message, problem }) {
  const recording = recorded !== null;
  const busy = recording || prisms.running;
  for (const [id, value] of [["exposure", settings.exposure_ms], ["gain", settings.gain_db]]) {
    if (document.activeElement !== $(id)) $(id).value = value === null ? "" : digits(value, 5);
    $(id).disabled = busy || value === null;
  }
  $("auto").disabled = $("exposure").disabled;
  $("record").disabled = prisms.running;
  $("measure").disabled = recording;
  $("record").textContent = recording ? "Stop" : "Record";
  $("message").textContent = recording ? `Recording: ${recorded} frames` : message;
  $("message").classList.toggle("alarm", recording);
  $("problem").textContent = problem;
  showPrisms(prisms);
}

function showFrame({ histogram, full_scale, saturated, contrast, value, at }) {
  const x = histogram.map((_, index) => (index * full_scale) / (histogram.length - 1));
  plot($("histogram"), [{ x, y: histogram.map(Math.sqrt), colour: "#62b0ff", filled: true }], { scaled: false });
  $("saturated").textContent = `${digits(100 * saturated, 2)}% saturated`;
  $("saturated").className = `right ${saturated > 2e-4 ? "alarm" : "faint"}`;
  $("cursor").textContent = `x ${at[0]}, y ${at[1]}: ${digits(value, 6)}`;
  $("camera").textContent = `${bench.name}, ${bench.size.join(" × ")}, ${status.settings.pixel_format}, ${status.rate_hz.toFixed(1)} fps, ${status.lost} lost`;
  showFocus(contrast);
}

// The next request leaves only when the last answer is on screen, so a slow page skips frames.
async function forever(step, complaints) {
  for (;;) {
    try {
      await step();
    } catch (error) {
      complaints.textContent = error.message;
      await pause(1000);
    }
    await painted();
  }
}

forever(async () => {
  const before = status;
  status = await get("status", { after: status.number, cursor: cursor() });
  narrow = before.prisms?.running || status.prisms.running;
  showControls(status);
  if (!status.frame) return;
  showFrame(status.frame);
  await frame.refresh();
}, $("problem"));

if (bench.calibrated) {
  let number = 0;
  let pane = null;
  forever(async () => {
    const preview = await get("preview", { after: number, cursor: cursor() });
    number = preview.number;
    pane ??= pictures.add($("preview"), preview.size, () => get("colour"), true);
    plot($("spectrum"), [{ x: preview.axis, y: preview.spectrum, colour: "#ffb347" }], { unit: " nm" });
    $("drift").textContent = preview.drift;
    await pane.refresh();
  }, $("drift"));
}

for (const [id, name] of [["exposure", "exposure_ms"], ["gain", "gain_db"]]) {
  $(id).onchange = async () => {
    if ($(id).value !== "") await post("configure", { [name]: $(id).valueAsNumber });
  };
  $(id).onkeydown = (event) => event.key === "Enter" && $(id).blur();
}
$("auto").onclick = () => post("auto");
$("snap").onclick = () => post("snap");
$("record").onclick = () => (status.recorded === null ? post("record", { frames: $("frames").valueAsNumber }) : post("stop"));
$("forget").onclick = () => (best = {});
$("done").onclick = () => post("done");
$("measure").onclick = () => {
  const values = { first_nm: $("first-nm").valueAsNumber, second_nm: $("second-nm").valueAsNumber, repeat: $("repeat").checked };
  return status.prisms.running ? post("cancel") : post("measure", values);
};

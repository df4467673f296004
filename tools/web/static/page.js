// Talking to the server, and what both pages do with the answers.

export const $ = (id) => document.getElementById(id);

export function address(name, values = {}) {
  const pairs = Object.entries(values).map(([key, value]) => [key, JSON.stringify(value)]);
  return `${name}?${new URLSearchParams(pairs)}`;
}

async function request(method, name, values) {
  const response = await fetch(address(name, values), { method }).catch(() => null);
  if (!response || response.status === 403) throw new Error("ddcassi has stopped; start it and open its new address.");
  if (response.status === 400) throw new Error((await response.json()).error);
  if (!response.ok) throw new Error("ddcassi failed; its terminal says why.");
  return response.headers.get("Content-Type").includes("json") ? response.json() : response.blob();
}

export const get = (name, values) => request("GET", name, values);

export function post(name, values) {
  $("error").textContent = "";
  return request("POST", name, values).catch(complain);
}

export function complain(error) {
  $("error").textContent = error.message;
}

// One run at a time: calls made meanwhile become a single later run, so a slow page skips and never queues.
export function coalesced(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    running ??= (async () => {
      while (again) {
        again = false;
        await work().catch(complain);
      }
      running = null;
    })();
    return running;
  };
}

export function download(href, name) {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

export const digits = (value, count = 4) => (value === null ? "missing" : `${+value.toPrecision(count)}`);

// The canvas's context, cleared, in CSS pixels but as sharp as the screen.
export function cleared(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  return context;
}

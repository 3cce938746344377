// Shows the chosen training file, and fills the form with what the server proposes for it.

import { form, parse, redraw } from "./uploads.js";

const HEAD_BYTES = 8e6;
const edited = new Set([...form.querySelectorAll("#setup [name]")].filter(({ value }) => value).map(({ name }) => name));
let latest;

// Of a large text file, whole lines from its start are enough. Other formats can only be read whole.
async function excerpt(file) {
  if (!file || file.size <= Number(form.dataset.previewBytes)) return file;
  if (!/\.(csv|tsv|txt)$/i.test(file.name)) return undefined;
  const head = new Uint8Array(await file.slice(0, HEAD_BYTES).arrayBuffer());
  return new File([head.subarray(0, head.lastIndexOf(0x0a) + 1)], file.name);
}

function say(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice", textContent: message });
  document.getElementById("preview").replaceChildren(notice);
}

// What the host has already set outweighs a proposal.
function adopt(setup) {
  for (const control of setup.querySelectorAll("[name]")) {
    const old = form.elements[control.name];
    const possible = !control.options || [...control.options].some(({ value }) => value === old.value);
    if (old.type === "file") control.replaceWith(old);
    else if (edited.has(control.name) && possible) control.value = old.value;
  }
  const focused = document.activeElement.id;
  document.getElementById("setup").replaceWith(setup);
  document.getElementById(focused)?.focus();
  redraw();
}

async function preview() {
  const turn = (latest = Symbol());
  const [chosen] = form.elements.train.files;
  if (!chosen) return document.getElementById("preview").replaceChildren();
  say(`Reading ${chosen.name}…`);
  const [train, test] = await Promise.all([chosen, form.elements.test.files[0]].map(excerpt));
  if (!train) return say(`${chosen.name} is too large to preview. Type its columns' names below.`);
  const body = new FormData();
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  body.set("train", train);
  if (test) body.set("test", test);
  if (train !== chosen) body.set("excerpt", "yes");
  const html = await fetch(form.dataset.preview, { method: "POST", body }).then((answer) => answer.text(), () => "");
  if (turn !== latest) return;
  const setup = parse(html).getElementById("setup");
  if (setup) adopt(setup);
  else say("The preview failed. Type the columns' names below.");
}

function proposeTask(target) {
  const task = JSON.parse(document.getElementById("task-of-column")?.textContent ?? "{}")[target];
  if (task && !edited.has("task")) form.elements.task.value = task;
}

form.addEventListener("input", ({ target }) => edited.add(target.name));
form.addEventListener("change", ({ target }) => {
  if (target.name === "train" || target.name === "test") preview();
  if (target.name === "target_column") proposeTask(target.value);
});

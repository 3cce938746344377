// Lets the upload form take a folder. Its files go as one, end to end, with a listing of their paths and sizes:
// the server would otherwise hold thousands of files open, and never learn which subfolder each was in.

import { form, redraw, size } from "./uploads.js";

const input = document.getElementById("folder");
const zone = input.closest(".dropzone");
const fileInputs = [form.elements.oof, form.elements.test].filter(Boolean);
const isHidden = (name) => name.startsWith(".") || name === "__pycache__";
let chosen = [];

function choose(files) {
  chosen = files.filter(({ path }) => !path.split("/").slice(1).some(isHidden));
  const bytes = chosen.reduce((total, { file }) => total + file.size, 0);
  const count = `${chosen.length.toLocaleString("en")} file${chosen.length === 1 ? "" : "s"}`;
  zone.dataset.chosen = chosen.length ? `${chosen[0].path.split("/")[0]}, ${count}, ${size(bytes)}` : "";
  const tooLarge = chosen.length > Number(input.dataset.maxFiles) || bytes > Number(input.dataset.maxBytes);
  input.setCustomValidity(tooLarge ? input.dataset.tooLarge : "");
  form.elements.oof.required = !chosen.length;
  if (chosen.length) {
    form.elements.amount.value = "many";
    for (const other of fileInputs) other.value = "";
  }
  redraw();
}

function forget() {
  input.value = "";
  choose([]);
}

async function filesIn(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise((...done) => entry.file(...done)) }];
  const reader = entry.createReader();
  const files = [];
  for (let some; (some = await new Promise((...done) => reader.readEntries(...done))).length; ) {
    for (const child of some) if (!isHidden(child.name)) files.push(...(await filesIn(child)));
  }
  return files;
}

input.addEventListener("change", () => choose([...input.files].map((file) => ({ path: file.webkitRelativePath, file }))));
for (const other of fileInputs) other.addEventListener("change", forget);
for (const amount of form.elements.amount) amount.addEventListener("change", forget);

// A folder may be dropped on any of the zones.
form.addEventListener("drop", async (event) => {
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return;
  event.preventDefault();
  choose((await Promise.all(entries.map(filesIn))).flat());
});

form.addEventListener("formdata", ({ formData }) => {
  if (!chosen.length) return;
  formData.set("folder", new Blob(chosen.map(({ file }) => file)), "folder");
  formData.set("listing", JSON.stringify(chosen.map(({ path, file }) => [path, file.size])));
});

// Sends #upload-form with a progress bar, and shows its errors in place, so that the chosen files stay chosen.

export const form = document.getElementById("upload-form");
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export function size(bytes) {
  const [unit, scale] = bytes < 1e6 ? ["kB", 1e3] : bytes < 1e9 ? ["MB", 1e6] : ["GB", 1e9];
  return `${(bytes / scale).toFixed(1)} ${unit}`;
}

// data-when="name=a,b" applies only while that control holds one of those values. What is hidden is not sent.
function showWhatApplies() {
  for (const part of document.querySelectorAll("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split(",").includes(part.closest("form").elements[name].value);
    for (const control of part.querySelectorAll("input, select, textarea")) control.disabled = part.hidden;
    if (part instanceof HTMLOptionElement) {
      part.disabled = part.hidden;
      if (part.hidden && part.selected) part.parentElement.value = "";
    }
  }
}

export function redraw() {
  showWhatApplies();
  for (const zone of form.querySelectorAll(".dropzone")) {
    const [file] = zone.querySelector("input").files;
    const chosen = zone.dataset.chosen ?? (file ? `${file.name}, ${size(file.size)}` : "");
    zone.classList.toggle("filled", Boolean(chosen));
    zone.querySelector("output").value = chosen;
    zone.querySelector("button").hidden = !chosen;
  }
}

function showProgress({ loaded, total }) {
  const progress = document.getElementById("progress");
  progress.hidden = false;
  progress.querySelector("progress").value = loaded / total;
  progress.querySelector("p").textContent = loaded < total ? `${size(loaded)} of ${size(total)} sent` : "Storing…";
}

function showFailure(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", role: "alert" });
  notice.textContent = message;
  document.getElementById("form-errors").replaceChildren(notice);
}

function clearErrors() {
  document.getElementById("form-errors").replaceChildren();
  for (const list of form.querySelectorAll(".errorlist")) list.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
}

function showErrors(page) {
  const summary = page.getElementById("form-errors");
  if (!summary) {
    return showFailure(page.querySelector(".failure .muted")?.textContent ?? "The server did not take it. Try again.");
  }
  document.getElementById("form-errors").replaceWith(summary);
  for (const list of page.querySelectorAll(".field .errorlist")) {
    const control = document.getElementById(list.id.replace(/_error$/, ""));
    control.closest(".field").append(list);
    control.closest("details")?.setAttribute("open", "");
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-describedby", list.id);
  }
  form.querySelector("[aria-invalid]")?.focus();
}

// A dry run keeps no files, so its verdict comes to this page, where they are still chosen.
function showAnswer(request, submitter) {
  const page = parse(request.responseText);
  const verdict = submitter?.name === "dry_run" && page.getElementById("verdict");
  if (request.status >= 400) return showErrors(page);
  if (!verdict) return location.assign(request.responseURL);
  // With the old token, another dry run of these files would count as this one sent twice.
  form.elements.csrfmiddlewaretoken.value = page.querySelector("[name=csrfmiddlewaretoken]").value;
  document.getElementById("dry-run").replaceChildren(verdict);
  htmx.process(verdict);
  verdict.scrollIntoView({ block: "nearest" });
}

function setBusy(busy) {
  for (const button of form.querySelectorAll("button")) button.disabled = busy;
  if (!busy) document.getElementById("progress").hidden = true;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const request = new XMLHttpRequest();
  request.upload.onprogress = showProgress;
  request.onload = () => showAnswer(request, event.submitter);
  request.onerror = () => showFailure("The connection broke, or a file changed after you chose it. Try again.");
  request.onloadend = () => setBusy(false);
  request.open("POST", form.action);
  request.send(new FormData(form, event.submitter));
  clearErrors();
  setBusy(true);
});

form.addEventListener("click", ({ target }) => {
  if (!target.matches(".dropzone button")) return;
  const input = target.closest(".dropzone").querySelector("input");
  input.value = "";
  input.dispatchEvent(new Event("change", { bubbles: true }));
  input.focus();
});

for (const type of ["dragenter", "dragleave", "drop"]) {
  form.addEventListener(type, ({ target }) => target.closest(".dropzone")?.classList.toggle("dragging", type === "dragenter"));
}

document.addEventListener("change", ({ target }) => {
  if (target.type === "file") document.getElementById("dry-run")?.replaceChildren();
  redraw();
});
addEventListener("pageshow", redraw);
redraw();

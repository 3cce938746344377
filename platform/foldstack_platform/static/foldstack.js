// Small conveniences for every page. Each page works without them.

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
}, true);

// A browser cannot point at a wrong value inside a closed <details>, and would then refuse the form in silence.
document.addEventListener("invalid", (event) => event.target.closest("details")?.setAttribute("open", ""), true);

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const code = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(code);
  // Over plain HTTP there is no clipboard API, but the selection can still be copied.
  if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// On a phone the tabs scroll sideways, and the current one may start out of sight.
htmx.onLoad(() => {
  for (const tab of document.querySelectorAll(".tabs [aria-current]")) {
    const strip = tab.parentElement;
    strip.scrollLeft = tab.offsetLeft - (strip.clientWidth - tab.clientWidth) / 2;
  }
});

// A live page is redrawn only when it has news, and never under a pressed button: that would lose the click.
let lastDrawn;
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id !== "page") return;
  const fresh = new DOMParser().parseFromString(detail.serverResponse, "text/html").getElementById("page");
  const news = `${fresh?.hasAttribute("hx-get")} ${fresh?.textContent}`;
  if (!fresh || news === lastDrawn || detail.target.matches(":active")) detail.shouldSwap = false;
  else if (detail.shouldSwap) lastDrawn = news;
});

// A poll that asks for a reload would cancel a link that was just followed, so it has to ask again later.
// The wait is bounded because a download also looks like leaving.
const LEAVING_MS = 5000;
let leftAt = -Infinity;
addEventListener("beforeunload", () => (leftAt = performance.now()));
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const reloads = event.detail.xhr.getResponseHeader("HX-Refresh");
  if (reloads && performance.now() - leftAt < LEAVING_MS) event.preventDefault();
});

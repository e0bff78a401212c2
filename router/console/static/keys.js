// Keys only move about. None of them decides anything.

const help = document.querySelector("#help");
const SEQUENCE_MS = 1500;
let goAt = 0;

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  g: () => (goAt = Date.now()),
  r: () => (document.activeElement.closest(".decision") ?? document).querySelector("textarea, [name=reason]")?.focus(),
  "/": () => document.querySelector("[type=search]")?.select(),
  "[": () => document.querySelector("[rel=prev]")?.click(),
  "]": () => document.querySelector("[rel=next]")?.click(),
  ".": () => document.querySelector("[data-tidy]:not([hidden])")?.click(),
  "?": () => help.showModal(),
};

addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  const isChord = event.metaKey || event.ctrlKey;
  if (field) {
    if (event.key === "Escape") (field.closest(".decision")?.querySelector("summary") ?? document.querySelector("main")).focus({ preventScroll: true });
    if (event.key === "Enter" && isChord && field.tagName === "TEXTAREA") field.form.requestSubmit();
    return;
  }
  if (isChord || event.altKey || document.querySelector("dialog[open]")) return;
  const destination = Date.now() - goAt < SEQUENCE_MS && document.querySelector(`[data-go="${CSS.escape(event.key)}"]`);
  goAt = 0;
  if (destination) destination.click();
  else if (Object.hasOwn(KEYS, event.key)) KEYS[event.key]();
  else return;
  event.preventDefault();
});

function step(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.indexOf(document.activeElement.closest("[data-item]"));
  const next = items[at < 0 ? 0 : at + by];
  (next?.querySelector("summary, a") ?? next)?.focus();
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-help]")) help.showModal();
  if (event.target.closest("[data-switch-theme]")) switchTheme();
});

function switchTheme() {
  const root = document.documentElement.dataset;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.theme || system) === "dark" ? "light" : "dark";
  root.theme = chosen === system ? "" : chosen;
  localStorage.setItem("theme", root.theme);
}

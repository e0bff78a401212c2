// Asks for the ledger's fingerprint, which is cheap, and fetches the page again only when that has changed.

import { morph } from "./morph.js";

const POLL_MS = 1500;
const STALE_MS = 30_000; // ages move on even when nothing happens
const PATIENCE_MS = 10_000;
const IDLE_MS = 20_000;
const ARMING_MS = 800; // longer than it takes to notice a change and hold back a click

const frame = document.querySelector(".frame");
const tidyButton = document.querySelector("[data-tidy]");
const armingTimers = new WeakMap();
let pointer = null;
let touchedAt = Date.now();
let fetchedAt = Date.now();
let queue = Promise.resolve();

// One at a time, so that an older copy never lands on a newer one.
export function refresh(options = {}) {
  queue = queue.then(() => update(options)).then(
    () => report("Live", "good"),
    (error) => report(error.name === "SignedOut" ? "Signed out" : "Offline", "bad"),
  );
  return queue;
}

async function get(url) {
  const response = await fetch(url, { cache: "no-store", redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.type === "opaqueredirect" || response.status === 401) throw new DOMException("", "SignedOut");
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

async function update({ ifChanged = false, tidy = false }) {
  const isRecent = Date.now() - fetchedAt < STALE_MS;
  if (ifChanged && isRecent && !tidy && (await get("/pulse")) === frame.dataset.fingerprint) return;
  const page = new DOMParser().parseFromString(await get(location.href), "text/html");
  fetchedAt = Date.now();
  document.title = page.title;
  const fresh = page.querySelector(".frame");
  const order = [...fresh.querySelectorAll(".decision")].map((each) => each.dataset.key);
  keepingPlace(() => {
    if (tidy) for (const each of frame.querySelectorAll("[data-settled]")) if (!hasDraft(each)) each.remove();
    morph(frame, fresh);
    if (tidy) rank(order);
  });
  const shown = [...frame.querySelectorAll(".decision:not([data-settled])")].map((each) => each.dataset.key);
  tidyButton.hidden = !frame.querySelector("[data-settled]") && shown.join() === order.join();
}

function rank(order) {
  const list = frame.querySelector("[data-steady]");
  const decisions = new Map([...(list?.children ?? [])].map((each) => [each.dataset.key, each]));
  const focused = document.activeElement;
  list?.append(...order.map((key) => decisions.get(key)));
  focused.focus({ preventScroll: true });
}

// Holds still what the reader is at. An Approve button that moves all the same, or is new, is off for a moment.
function keepingPlace(change) {
  const buttons = () => [...frame.querySelectorAll('[data-post$="/approve"] button')];
  const top = (element) => element.getBoundingClientRect().top;
  const before = new Map(buttons().map((button) => [button, top(button)]));
  const pointedAt = pointer && document.elementFromPoint(...pointer)?.closest("main button, [data-item]");
  const focused = document.activeElement.closest("main :is(textarea, input)");
  const anchor = pointedAt ?? (focused && top(focused) > 0 && top(focused) < innerHeight ? focused : null);
  const anchorTop = anchor && top(anchor);
  change();
  if (anchor?.isConnected) scrollBy(0, top(anchor) - anchorTop);
  for (const button of buttons()) {
    if (!(Math.abs(top(button) - before.get(button)) < 4)) disarm(button);
  }
}

function disarm(button) {
  const arm = () => button.closest("[data-settled], [data-busy]") || button.removeAttribute("aria-disabled");
  button.setAttribute("aria-disabled", "true");
  clearTimeout(armingTimers.get(button));
  armingTimers.set(button, setTimeout(arm, ARMING_MS));
}

function report(words, tone) {
  const light = document.querySelector(".connection");
  if (light.textContent !== words) light.textContent = words;
  light.className = `connection ${tone}`;
}

// A screen that nobody is using tidies itself.
function isLeftAlone() {
  return Date.now() - touchedAt > IDLE_MS && !hasDraft(frame) && !frame.querySelector("main:hover, main :focus");
}

export function hasDraft(part) {
  const fields = [...part.querySelectorAll("textarea, [name=reason]")];
  return fields.some((field) => field.value.trim()) || part.querySelector(".chosen li") !== null;
}

async function poll() {
  if (!document.hidden) await refresh({ ifChanged: true, tidy: !tidyButton.hidden && isLeftAlone() });
  setTimeout(poll, POLL_MS);
}

for (const kind of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  addEventListener(kind, () => (touchedAt = Date.now()), { passive: true });
}
addEventListener("pointermove", (event) => (pointer = [event.clientX, event.clientY]));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
tidyButton.addEventListener("click", () => refresh({ tidy: true }));
setTimeout(poll, POLL_MS);

// A form with data-post sends its fields to /api/v1 as JSON.

import { attachedTo } from "./attachments.js";
import { hasDraft, refresh } from "./live.js";
import { settle } from "./morph.js";
import { clearProblems, complain } from "./problems.js";

const csrf = document.querySelector("meta[name=csrf]").content;
const confirmation = document.querySelector("#confirmation");
let attempt = {};

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  const button = form.querySelector("button:not([type=button])");
  const decision = form.closest(".decision");
  // Not `disabled`, which would take the focus away.
  if (button.getAttribute("aria-disabled") === "true") return;
  if (form.dataset.confirm && !(await confirmed(form.dataset.confirm, button.textContent))) return;

  clearProblems(form);
  if (form.dataset.post.endsWith("/approve") && hasDraft(form.parentElement)) {
    return complain(form, "An approval would not pass on what you wrote or attached. Reject sends it; clear it to approve as is.");
  }
  button.setAttribute("aria-disabled", "true");
  form.toggleAttribute("data-busy", true);
  const answer = await post(form).catch(() => ({ error: "Nothing was sent, because a file could not be read." }));
  form.toggleAttribute("data-busy", false);
  if (!decision?.hasAttribute("data-settled")) button.removeAttribute("aria-disabled");
  if (answer.error) return complain(form, answer.error);

  form.reset();
  if (form.dataset.then) return location.assign(form.dataset.then.replace("{id}", encodeURIComponent(answer.id)));
  if (decision) settle(decision, form.dataset.done);
  document.querySelector("#news").textContent = form.dataset.done;
  refresh();
});

async function post(form) {
  const { attachments, clear } = await attachedTo(form);
  const body = JSON.stringify({ ...Object.fromEntries(new FormData(form)), ...(attachments.length && { attachments }) });
  // The same words sent again, because the answer was lost, must not open a second ticket.
  if (attempt.body !== body) attempt = { body, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  try {
    const response = await fetch(`/api/v1/${form.dataset.post}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRF-Token": csrf, "Idempotency-Key": attempt.key },
      body,
      signal: AbortSignal.timeout(60_000),
    });
    attempt = {};
    const answer = (await response.json().catch(() => null)) ?? {};
    if (response.ok) clear();
    return response.ok ? { id: answer.id } : { error: answer.error ?? `Signalbox answered with status ${response.status}.` };
  } catch {
    return { error: "Signalbox did not answer. Once it is back, check whether this went through." };
  }
}

function confirmed(question, verb) {
  confirmation.querySelector("p").textContent = question;
  confirmation.querySelector("[value=yes]").textContent = verb;
  confirmation.returnValue = "";
  confirmation.showModal();
  return new Promise((resolve) => {
    confirmation.addEventListener("close", () => resolve(confirmation.returnValue === "yes"), { once: true });
  });
}

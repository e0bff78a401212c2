// A form with data-post sends its fields to /api/v1 as JSON, and shows a refusal where it was asked for.

import { refresh } from "./live.js";
import { settle } from "./morph.js";

const csrf = document.querySelector("meta[name=csrf]").content;
const confirmation = document.querySelector("#confirmation");
let attempt = {};

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  const button = form.querySelector("button");
  const decision = form.closest(".decision");
  // Not `disabled`, which would take the focus away.
  if (button.getAttribute("aria-disabled") === "true") return;
  if (form.dataset.confirm && !(await confirmed(form.dataset.confirm, button.textContent))) return;

  const place = decision?.querySelector(".body") ?? form.closest("[data-problems]") ?? form;
  place.querySelector(".problem")?.remove();
  if (form.dataset.post.endsWith("/approve") && form.parentElement.querySelector("[name=reason]").value.trim()) {
    return complain(place, "An approval would not pass on what you wrote. Reject sends it; clear it to approve as is.");
  }
  button.setAttribute("aria-disabled", "true");
  form.toggleAttribute("data-busy", true);
  const answer = await post(form);
  form.toggleAttribute("data-busy", false);
  if (!decision?.hasAttribute("data-settled")) button.removeAttribute("aria-disabled");
  if (answer.error) return complain(place, answer.error);

  form.reset();
  if (form.dataset.then) return location.assign(form.dataset.then.replace("{id}", encodeURIComponent(answer.id)));
  if (decision) settle(decision, form.dataset.done);
  document.querySelector("#news").textContent = form.dataset.done;
  refresh();
});

async function post(form) {
  const body = JSON.stringify(Object.fromEntries(new FormData(form)));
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
    return response.ok ? { id: answer.id } : { error: answer.error ?? `Signalbox answered with status ${response.status}.` };
  } catch {
    return { error: "Signalbox did not answer. Once it is back, check whether this went through." };
  }
}

function complain(place, words) {
  const problem = Object.assign(document.createElement("p"), { className: "problem notice bad", textContent: words });
  problem.setAttribute("role", "alert");
  place.append(problem);
  problem.scrollIntoView({ block: "nearest" });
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

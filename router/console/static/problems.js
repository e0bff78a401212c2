// Shows a refusal where it was asked for.

export function complain(form, words) {
  const problem = Object.assign(document.createElement("p"), { className: "problem notice bad", textContent: words });
  problem.setAttribute("role", "alert");
  placeOf(form).append(problem);
  problem.scrollIntoView({ block: "nearest" });
}

export function clearProblems(form) {
  for (const problem of placeOf(form).querySelectorAll(".problem")) problem.remove();
}

function placeOf(form) {
  return form.closest(".decision")?.querySelector(".body") ?? form.closest("[data-problems]") ?? form;
}

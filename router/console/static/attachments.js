// Files that are picked, pasted or dropped wait in their form's list until the form is sent.

import { clearProblems, complain } from "./problems.js";

const TAKES_FILES = "form:has(.chosen)";
const PREVIEW_PIXELS = 96;
const held = new WeakMap(); // by list item: the file, and the promise of its content

// What the API takes, and a function that takes those files off the list.
export async function attachedTo(form) {
  const items = itemsOf(form);
  const read = items.map(async (item) => ({ name: held.get(item).file.name, content: await held.get(item).content }));
  return { attachments: await Promise.all(read), clear: () => items.forEach(remove) };
}

function itemsOf(form) {
  return [...form.querySelectorAll(".chosen li")];
}

function add(form, files) {
  clearProblems(form);
  for (const file of files) {
    const fault = faultOf(file, form);
    if (fault) complain(form, `${file.name} was not attached, because ${fault}.`);
    else list(file, form);
  }
}

// The server checks again. This spares an upload that it would refuse.
function faultOf(file, form) {
  const { count, image, other, total } = form.querySelector("[type=file]").dataset;
  const sizes = itemsOf(form).map((item) => held.get(item).file.size);
  const limit = /^image\/(png|jpeg|gif|webp)$/.test(file.type) ? image : other;
  if (sizes.length >= count) return `a message takes ${count} files`;
  if (!file.size) return "it is empty";
  if (file.size > limit) return `it is larger than ${sized(limit)}`;
  if (sizes.reduce((sum, size) => sum + size, file.size) > total) return `a message's files may hold ${sized(total)}`;
}

function list(file, form) {
  const item = document.createElement("li");
  const button = element("button", { type: "button", className: "quiet", textContent: "×", ariaLabel: `Remove ${file.name}` });
  button.addEventListener("click", () => {
    remove(item);
    form.querySelector(".attach").focus();
  });
  item.append(element("bdi", { textContent: file.name }), element("span", { className: "muted", textContent: sized(file.size) }), button);
  // Read at once, so that what is sent is what was chosen even if the file then changes.
  held.set(item, { file, content: inBase64(file) });
  held.get(item).content.catch(() => {
    remove(item);
    complain(form, `${file.name} was not attached, because it is a folder or cannot be read.`);
  });
  form.querySelector(".chosen").append(item);
  requireWords(form);
  if (file.type.startsWith("image/")) preview(file).then((canvas) => item.prepend(canvas), () => {}); // the server names a damaged one
}

function remove(item) {
  const form = item.closest("form");
  item.remove();
  if (form) requireWords(form);
}

function requireWords(form) {
  form.querySelector("[data-or-files]")?.toggleAttribute("required", !itemsOf(form).length);
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

// On a canvas, because the content security policy lets an <img> show only what the server sends.
async function preview(file) {
  const bitmap = await createImageBitmap(file);
  const side = Math.min(bitmap.width, bitmap.height);
  const canvas = element("canvas", { width: PREVIEW_PIXELS, height: PREVIEW_PIXELS });
  const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  pen.drawImage(bitmap, 0, 0, side, side, 0, 0, PREVIEW_PIXELS, PREVIEW_PIXELS);
  bitmap.close();
  return canvas;
}

function sized(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${Math.round(bytes / 1e5) / 10} MB`;
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function formAt(target) {
  const form = target.closest?.(TAKES_FILES) ?? target.closest?.(".decision")?.querySelector(TAKES_FILES);
  return form ?? document.querySelector(".composer");
}

function markDropZone(form) {
  for (const each of document.querySelectorAll(TAKES_FILES)) each.toggleAttribute("data-dropping", each === form);
}

document.addEventListener("click", ({ target }) => target.closest(".attach")?.form.querySelector("[type=file]").click());

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  add(target.form, target.files);
  target.value = ""; // or the same file could not be picked again
});

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  const form = formAt(event.target);
  // Spreadsheets and word processors add a picture to the text that was copied.
  if (!form || !files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  add(form, files);
});

// Over the whole page, since the browser would open a file that missed its form, and lose the draft.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const form = formAt(event.target);
    event.dataTransfer.dropEffect = form ? "copy" : "none";
    markDropZone(kind === "dragover" ? form : null);
    if (kind === "drop" && form) add(form, event.dataTransfer.files);
  });
}

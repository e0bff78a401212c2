// Brings the page in line with a fresh copy of itself, and leaves alone whatever the reader has touched.
//
//   data-key     tells an element from its siblings. A request's key holds its digest, so it never changes content.
//   data-steady  holds decisions. They keep their places: new ones go last, and those that are gone are marked.
//   data-local   belongs to the scripts, and the server knows nothing of it.

const OURS = new Set(["open", "data-settled", "data-busy", "data-dropping", "aria-disabled"]);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.matches("textarea, select, [data-local], [data-settled]") && !old.isEqualNode(fresh)) {
    copyAttributes(old, fresh);
    (old.hasAttribute("data-steady") ? holdSteady : morphChildren)(old, fresh);
  }
}

export function settle(decision, words) {
  decision.dataset.settled = "";
  decision.querySelector(".verdict").textContent = words;
  for (const button of decision.querySelectorAll("button")) button.setAttribute("aria-disabled", "true");
}

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (!OURS.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!OURS.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// A form is known by what it does, so that a Stop button never turns into Resume under a finger.
function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? node.dataset?.post ?? node.classList?.[0] ?? ""}`;
}

function morphChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].filter((node) => !node.matches?.(".problem")), identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(identity(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Text is placed afresh around the elements, because moving an element would take its focus and its scroll.
  let previous = null;
  for (const node of wanted) {
    const follows = previous?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
    const isInPlace = node.parentNode === old && node.nodeType === Node.ELEMENT_NODE && (!previous || follows);
    if (!isInPlace && node !== (previous ? previous.nextSibling : old.firstChild)) {
      old.insertBefore(node, previous ? previous.nextSibling : old.firstChild);
    }
    previous = node;
  }
}

function holdSteady(old, fresh) {
  const arrivals = new Map([...fresh.children].map((each) => [each.dataset.key, each]));
  for (const decision of old.children) {
    const twin = arrivals.get(decision.dataset.key);
    if (twin) morph(decision, twin);
    else if (!decision.matches("[data-settled], :has([data-busy])")) settle(decision, "No longer waiting");
    arrivals.delete(decision.dataset.key);
  }
  old.append(...arrivals.values());
}

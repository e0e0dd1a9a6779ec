// Makes a part of the page match a fresh copy. What is in both stays where it is, so that it keeps
// its focus, its scrolling and a click that is under way.

const UNSAVED = "form[data-edits]";
const OURS = ["open", "aria-busy"]; // Attributes that the server knows nothing of.

export function patch(old, fresh) {
  const focused = document.activeElement;
  update(old, fresh);
  // Only a row that was reordered is made anew.
  if (!focused.isConnected) document.getElementById(focused.id)?.focus({preventScroll: true});
}

function update(old, fresh) {
  if (!old.matches) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches(UNSAVED)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OURS.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = twinOf(child, next);
    if (twin) {
      dropUpTo(next, twin);
      update(twin, child);
      next = twin.nextSibling;
    } else old.insertBefore(child.cloneNode(true), next);
  }
  dropUpTo(next, null);
  if (old.matches("input, textarea") && old.form?.dataset.target) {
    if (old.type === "checkbox") old.checked = old.defaultChecked;
    else if (old.value !== old.defaultValue) old.value = old.defaultValue;
  }
}

const idsIn = node => node.id ? [node.id] : [...node.querySelectorAll?.("[id]") ?? []].map(n => n.id);

// A button or a box never turns into another, nor a link into one that leads elsewhere.
const kindOf = node => [
  node.nodeName, node.id, node.name, node.type, node.href,
  node.matches?.("button, [type=checkbox]") && node.value + node.textContent,
].join();

// The node, from `node` on, that `fresh` is a copy of. One with no ids is sought only nearby.
function twinOf(fresh, node) {
  const kind = kindOf(fresh), ids = new Set(idsIn(fresh));
  for (; node; node = node.nextSibling) {
    const own = idsIn(node);
    if (kindOf(node) === kind && (ids.size ? own.some(id => ids.has(id)) : !own.length)) return node;
    if (!ids.size && (own.length || node.contains(document.activeElement) || !fresh.matches)) break;
  }
  return null;
}

function dropUpTo(node, end) {
  while (node !== end) {
    const passed = node;
    node = node.nextSibling;
    if (!passed.matches?.(`.outcome, ${UNSAVED}, :has(${UNSAVED})`)) passed.remove();
  }
}

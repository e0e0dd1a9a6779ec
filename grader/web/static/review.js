// The server draws every page. This sends its forms, keeps what is typed, and binds the keys.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const undoable = []; // The entries saved on this page.
let queue = Promise.resolve(), waiting = 0, failures = 0, refreshes = 0, leaving = false, fading;

// One request at a time, so that each names the version that the one before it made.
function inTurn(task) {
  waiting++;
  queue = queue.then(task).catch(error => toast(error.message)).finally(() => {
    if (!--waiting) refresh();
  });
}

async function post(address, body) {
  const json = !(body instanceof FormData);
  const response = await fetch(address, {
    method: "POST",
    body: json ? JSON.stringify(body) : body,
    headers: json ? {"Content-Type": "application/json"} : {},
  }).catch(() => { throw new Error("The review does not answer. Is it still running?"); });
  if (response.status === 409) return {conflict: true, ...await response.json()};
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json(), shown = $("meta[name=work]");
  if (shown) shown.content = reply.work?.[shown.dataset.student] ?? shown.content;
  return reply;
}

function toast(text, good) {
  clearTimeout(fading);
  if (good) fading = setTimeout(() => { $("#toast").hidden = true; }, 6000);
  $("#toast span").textContent = text;
  $("#toast button").hidden = !undoable.length;
  $("#toast").hidden = false;
}

// Shows under a form what came of it. `html` is always the server's own.
function outcome(form, bad, content) {
  $(".outcome", form)?.remove();
  const box = Object.assign(document.createElement("div"), content);
  box.className = `outcome note ${bad ? "bad" : ""} ${content.textContent ? "lines" : ""}`;
  box.setAttribute("role", bad ? "alert" : "status");
  form.append(box);
  box.scrollIntoView({block: "nearest"});
  if (bad) { failures++; $("#toast").hidden = true; }
}

// A form with data-edits holds something unsaved, and no refresh replaces it.
const touch = form => form.dataset.edits = +(form.dataset.edits ?? 0) + 1;
const unsaved = () => $$("form[data-edits]").some(form => form.dataset.edits !== "0");

function save(form, action) {
  const edits = touch(form), data = new FormData(form);
  const typed = {...Object.fromEntries(data), items: data.getAll("items"), action};
  form.dataset.action = action;
  inTurn(async () => {
    try {
      const target = JSON.parse(form.dataset.target), work = $("meta[name=work]")?.content;
      const reply = await post("save", {...typed, target, work, seen: +form.dataset.seen});
      if (reply.conflict) {
        form.dataset.theirs = reply.seen;
        return outcome(form, true, {innerHTML: reply.html});
      }
      form.dataset.seen = reply.entry;
      $(".outcome", form)?.remove();
      if (+form.dataset.edits === edits) delete form.dataset.edits;
      if (document.activeElement.matches("textarea") && form.contains(document.activeElement)
          && !form.dataset.edits) document.activeElement.blur(); // The keys work again.
      undoable.push(reply.entry);
      toast(action === "clear" ? "Removed." : "Saved.", true);
    } catch (error) {
      outcome(form, true, {textContent: `Not saved. ${error.message}`});
    }
  });
}

function undo(entry) {
  inTurn(async () => {
    const last = entry ?? undoable.at(-1);
    if (!last) return;
    const reply = await post("undo", {entry: last});
    if (!entry) undoable.pop();
    toast(reply.conflict ? "Not undone: somebody has changed it since." : "Undone.", !reply.conflict);
  });
}

function run(form) {
  inTurn(async () => {
    outcome(form, false, {textContent: "Working…"});
    try {
      const reply = await post(form.getAttribute("action"), new FormData(form));
      if (reply.html) outcome(form, false, {innerHTML: reply.html});
      else { $(".outcome", form).remove(); form.reset(); }
    } catch (error) {
      outcome(form, true, {textContent: error.message});
    }
  });
}

async function refresh() {
  const turn = ++refreshes;
  const text = await fetch(location.href).then(reply => reply.ok && reply.text()).catch(() => "");
  if (turn !== refreshes || waiting) return;
  if (!text && $("[data-poll]")) return location.reload(); // Shows what went wrong.
  const fresh = new DOMParser().parseFromString(text || "", "text/html");
  const focused = document.activeElement;
  for (const old of $$("[data-live]")) {
    const part = fresh.getElementById(old.id);
    if (!part) continue;
    const kept = $$("form[data-edits]", old).map(form => [form, form.parentElement.id]);
    const folds = $$("details[id]", old);
    old.replaceWith(part);
    for (const fold of folds) document.getElementById(fold.id)?.toggleAttribute("open", fold.open);
    for (const [form, parent] of kept) {
      const twin = document.getElementById(form.id), home = document.getElementById(parent);
      if (twin) twin.replaceWith(form);
      else {
        if (home) $("form", home)?.remove();
        (home ?? part).append(form);
      }
    }
  }
  if (focused.isConnected) focused.focus({preventScroll: true});
  else if (focused.name && focused.type !== "checkbox") {
    document.getElementById(focused.form.id)?.elements[focused.name]?.focus({preventScroll: true});
  }
  if ($("[data-poll]")) setTimeout(refresh, 400);
}

function commentOn(button) {
  const line = button.parentElement;
  if (!$("form", line)) {
    const form = $("#line-comment").content.firstElementChild.cloneNode(true);
    const target = {...JSON.parse(form.dataset.target), slot: button.dataset.line};
    form.id = `new-${line.id}`;
    Object.assign(form.dataset, {target: JSON.stringify(target), seen: button.dataset.seen, edits: 0});
    line.append(form);
  } else if ($("form", line).dataset.edits && !$("textarea", line).value) {
    return $("form", line).remove();
  }
  $("textarea", line).focus();
}

// Leaves the page once the saves under way are through, and stays if one fails or is in conflict.
// Keys are ignored meanwhile: they were meant for the next answer, not for this one.
async function afterSaves(leave) {
  const before = failures;
  leaving = true;
  await queue;
  const held = failures !== before || $("[data-settle]");
  if (held) toast("Something on this page is not saved.");
  else leave();
  if (held || unsaved()) leaving = false;
}

document.addEventListener("submit", event => {
  const form = event.target;
  if (form.dataset.target) save(form, event.submitter?.value || "save");
  else if (form.method === "post") run(form);
  else return;
  event.preventDefault();
});

document.addEventListener("input", ({target: {form, type}}) => {
  if (!form?.dataset.target) return;
  if (type === "checkbox") save(form, "save");
  else touch(form);
});

document.addEventListener("click", event => {
  const control = event.target.closest("button, a[href]");
  if (!control) return;
  const {dataset, form} = control;
  if (control.href && (dataset.key || waiting)) {
    event.preventDefault();
    afterSaves(() => location.assign(control.href));
  } else if (dataset.line) commentOn(control);
  else if (dataset.undo) undo(+dataset.undo);
  else if (control.closest("#toast")) undo();
  else if (dataset.tick) {
    for (const box of $$("input", form)) box.checked = dataset.tick === "all";
    save(form, "save");
  } else if (dataset.settle === "mine") {
    form.dataset.seen = form.dataset.theirs;
    save(form, form.dataset.action);
  } else if (dataset.settle === "theirs") {
    delete form.dataset.edits;
    refresh();
  } else if ("blind" in dataset) {
    document.cookie = `blind=${dataset.blind}; SameSite=Strict`;
    afterSaves(() => location.reload());
  }
});

document.addEventListener("keydown", event => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  const chord = event.ctrlKey || event.metaKey;
  if ($("dialog[open]")) return;
  if (typing && chord && event.key === "Enter") return event.target.form.requestSubmit();
  if (typing && event.key === "Escape") return event.target.blur();
  if (typing || leaving || chord || event.altKey || event.repeat) return;
  const key = {ArrowRight: "n", ArrowLeft: "p"}[event.key] ?? event.key;
  const control = $$("[data-key]").find(each => each.dataset.key === key);
  if (!control) return;
  event.preventDefault();
  if (control.matches("textarea, [type=search]")) control.focus();
  else control.click();
});

addEventListener("beforeunload", event => {
  if (unsaved()) event.preventDefault();
});
addEventListener("pageshow", () => { leaving = false; });

// A PDF in a frame takes the keys when it is clicked. Pointing at the rubric gives them back.
$(".marking")?.addEventListener("pointerover", event => {
  if (document.activeElement.matches("iframe") && !event.target.matches("iframe")) {
    document.activeElement.blur();
  }
});

if ($("[data-poll]")) setTimeout(refresh, 400);

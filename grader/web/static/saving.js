// Saving, for every form of the review.
//
// A save or an undo joins the outbox, and is sent when those before it are through. It stays there
// until the server has answered, through a reload or a restart too: to send one twice is harmless.
// A form with data-edits holds something unsaved, and a refresh leaves it alone.
import {patch} from "./patch.js";

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const LISTS = ["items", "offered", "texts", "prices"];
const STORE = `outbox ${new URL(".", location).pathname}`; // One for each person and assignment.
const {outbox = [], versions = {}, undoable = []} = JSON.parse(sessionStorage[STORE] ?? "{}");
let sending = null, failures = 0, turns = 0, fading;

const pause = milliseconds => new Promise(done => setTimeout(done, milliseconds));
export const touch = form => form.dataset.edits = +(form.dataset.edits ?? 0) + 1;
export const unsaved = () => outbox.length || $("form[data-edits]:not([data-edits='0'])");
export const busy = () => Boolean(sending);

export function toast(text, good) {
  clearTimeout(fading);
  if (good) fading = setTimeout(() => { $("#toast").hidden = true; }, 6000);
  $("#toast span").textContent = text;
  $("#toast button").hidden = !undoable.length && !outbox.length;
  $("#toast").hidden = false;
}

// Shows under a form what came of it. Any HTML is the server's own.
function outcome(form, bad, content) {
  $(".outcome", form)?.remove();
  const box = Object.assign(document.createElement("div"), content);
  box.className = `outcome note ${bad ? "bad" : ""} ${content.textContent ? "lines" : ""}`;
  box.setAttribute("role", bad ? "alert" : "status");
  form.append(box);
  box.scrollIntoView({block: "nearest"});
  if (bad) $("#toast").hidden = true;
}

export function save(form, action, item = "") {
  const data = new FormData(form), {target, seen} = form.dataset;
  const lists = Object.fromEntries(LISTS.map(name => [name, data.getAll(name)]));
  const work = $("meta[name=work]")?.content;
  const body = {...Object.fromEntries(data), ...lists, action, item, work, seen: +seen};
  enqueue({form: form.id, edits: touch(form), target, body});
}

// With no entry named, the last that this page saved.
export const undo = entry => enqueue({undo: true, entry});

function enqueue(job) {
  outbox.push(job);
  turns++;
  remember();
  toast("Saving…");
  sending ??= drain();
}

function remember() {
  const latest = Object.fromEntries(Object.entries(versions).slice(-20));
  sessionStorage[STORE] = JSON.stringify({outbox, versions: latest, undoable: outbox.length ? undoable : []});
}

async function drain() {
  while (outbox.length) {
    const job = outbox[0];
    if (!await (job.undo ? sendUndo(job) : sendSave(job))) {
      failures++;
      // A waiting undo was meant for what has just failed, and would hit something older.
      outbox.splice(1, Infinity, ...outbox.slice(1).filter(later => !later.undo));
    }
    outbox.shift();
    remember();
  }
  sending = null;
  refresh();
}

async function post(address, body) {
  for (;;) {
    const options = {method: "POST", body: JSON.stringify(body)};
    const [status, text] = await fetch(address, options)
      .then(async response => [response.status, await response.text()]).catch(() => [503]);
    if (status === 200 || status === 409) return {ok: status === 200, ...JSON.parse(text)};
    if (status < 502) return {error: text};
    toast("Not saved yet: the review does not answer. This page keeps trying.");
    await pause(1000);
  }
}

function accept(target, reply, words) {
  const shown = $("meta[name=work]"), before = shown?.content;
  if (shown) shown.content = reply.work[shown.dataset.student] ?? before;
  for (const {body} of outbox) if (body?.work && body.work === before) body.work = shown.content;
  delete versions[target]; // So that it comes last.
  if (target) versions[target] = reply.entry;
  if (outbox.length === 1) toast(words, true);
}

async function sendSave({form: id, edits, target, body}) {
  const seen = Math.max(body.seen, versions[target] ?? 0);
  const reply = await post("save", {...body, target: JSON.parse(target), seen});
  const form = $$("form").find(each => each.id === id && each.dataset.target === target);
  if (!reply.ok) {
    const why = `Not saved. ${reply.error ?? "Somebody changed it in the meantime."}`;
    if (reply.html) delete versions[target];
    if (!form) return toast(why);
    touch(form);
    Object.assign(form.dataset, {theirs: reply.seen, action: body.action});
    return outcome(form, true, reply.html ? {innerHTML: reply.html} : {textContent: why});
  }
  if (reply.mine && reply.entry !== seen) undoable.push({entry: reply.entry, target});
  accept(target, reply, body.action === "clear" ? "Removed." : "Saved.");
  // One tick that is saved does not save another that failed.
  const failed = form && $(".outcome", form) && /tick/.test(body.action);
  if (form && !failed) {
    $(".outcome", form)?.remove();
    if (+form.dataset.edits === edits) delete form.dataset.edits;
  }
  return true;
}

async function sendUndo({entry}) {
  const last = entry ? {entry} : undoable.at(-1);
  if (!last) return await toast("There is nothing to undo on this page.", true) ?? true;
  const reply = await post("undo", {entry: last.entry});
  if (!entry) undoable.pop();
  if (!reply.ok) return toast(`Not undone. ${reply.error ?? "Somebody has changed it since."}`);
  accept(last.target, reply, "Undone.");
  return true;
}

// A form that is no mark, such as an export. It waits for the marks, and is sent once.
export async function run(form, submitter) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = new FormData(form, submitter);
  outcome(form, false, {textContent: "Working…"});
  await sending;
  try {
    const response = await fetch(form.getAttribute("action"), {method: "POST", body})
      .catch(() => { throw new Error("The review does not answer. Is it still running?"); });
    if (!response.ok) throw new Error(await response.text());
    const {html} = await response.json();
    if (html) outcome(form, false, {innerHTML: html});
    else { $(".outcome", form).remove(); form.reset(); }
  } catch (error) {
    outcome(form, true, {textContent: error.message});
  }
  const refreshed = refresh();
  if (!$(".outcome", form)) await refreshed; // Who reads an outcome may press again at once.
  form.ariaBusy = null;
}

// Whether every save got through.
export async function settled() {
  const before = failures;
  await sending;
  return failures === before && !$("[data-settle]");
}

export async function refresh() {
  const turn = ++turns;
  const response = await fetch(location.href).catch(() => null);
  const text = await response?.text().catch(() => "");
  // What moves between the press and the release of a button would swallow the click.
  while ($("main :active:not(iframe, :has(iframe))") && turn === turns) await pause(50);
  if (turn !== turns || sending) return;
  if (response?.ok && text) {
    const fresh = new DOMParser().parseFromString(text, "text/html");
    for (const part of ["main", "#alerts"]) patch($(part), $(part, fresh));
  } else if (response && $("[data-poll]")) return location.reload(); // Shows what went wrong.
  if ($("[data-poll]")) setTimeout(refresh, 400);
}

if (outbox.length) {
  for (const job of outbox) job.edits = 0; // They were made in the page before this one.
  toast("Saving…");
  sending = drain();
} else if ($$("[data-seen]").some(({dataset}) => dataset.seen < versions[dataset.target])) {
  refresh(); // The last save overtook the reload.
} else if ($("[data-poll]")) setTimeout(refresh, 400);

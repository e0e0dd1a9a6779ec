// The server draws every page. This binds its forms, clicks and keys.
import {$, $$, busy, refresh, run, save, settled, toast, touch, undo, unsaved} from "./saving.js";

let leaving = false;

// Leaves the page once the saves under way are through, and stays if one fails or is in conflict.
// Keys are ignored meanwhile: they were meant for the next answer, not for this one.
async function afterSaves(leave) {
  leaving = true;
  const through = await settled();
  if (through) leave();
  else toast("Something on this page is not saved.");
  if (!through || unsaved()) leaving = false;
}

function commentOn(button) {
  const line = button.parentElement;
  if (!$("form", line)) {
    const form = $("#line-comment").content.firstElementChild.cloneNode(true);
    const target = {...JSON.parse(form.dataset.target), slot: button.dataset.line};
    form.id = `on-${line.id}`;
    Object.assign(form.dataset, {target: JSON.stringify(target), seen: button.dataset.seen, edits: 0});
    line.append(form);
  } else if ($("form", line).dataset.edits && !$("textarea", line).value) {
    return $("form", line).remove();
  }
  $("textarea", line).focus();
}

// The form itself is changed, so that the next save holds this change too, however soon it comes.
function changeRow(button) {
  const {form, dataset: {row: change}} = button, row = button.closest(".item");
  const rows = $$(".item:has([data-row])", form), place = rows.indexOf(row);
  if (change === "remove") row.remove();
  else if (change === "up" && place) row.after(rows[place - 1]);
  else if (change === "down" && rows[place + 1]) row.before(rows[place + 1]);
  save(form, "save");
}

document.addEventListener("submit", event => {
  const {target: form, submitter} = event;
  if (form.dataset.target) save(form, submitter?.value || "save");
  else if (form.method === "post" && !("leaves" in form.dataset)) run(form, submitter);
  else return;
  event.preventDefault();
  // A box that a key led to hands the keys back, or the next ticks would be typed into it.
  $("input[data-key]:not([type=checkbox]):focus", form)?.blur();
});

document.addEventListener("input", ({target: {form, type, checked, value}}) => {
  if (!form?.dataset.target) return;
  if (type === "checkbox") save(form, checked ? "tick" : "untick", value);
  else touch(form);
});

document.addEventListener("click", event => {
  // A double click is one click. By its second half, something else may lie under the pointer.
  if (event.detail > 1 && event.target.closest("button, .ticks label, a[data-key]")) {
    return event.preventDefault();
  }
  const control = event.target.closest("button, a[href]");
  if (!control) return;
  const {dataset, form} = control;
  // Or a later Space, meant to scroll, would press it again.
  if (event.detail && (dataset.tick || control.closest("#toast"))) control.blur();
  if (control.href) {
    const elsewhere = control.target || event.ctrlKey || event.metaKey || event.shiftKey;
    if (elsewhere || !(dataset.key || busy())) return;
    event.preventDefault();
    // Who types a comment and goes on to the next answer means to keep it.
    const comment = dataset.key && $("form[data-edits]:not(:has(.outcome)) textarea[data-key]");
    if (comment?.value.trim()) save(comment.form, "save");
    afterSaves(() => location.assign(control.href));
  } else if (dataset.line) commentOn(control);
  else if (dataset.row) changeRow(control);
  else if (dataset.undo) undo(+dataset.undo);
  else if (control.closest("#toast")) undo();
  else if (dataset.tick) {
    for (const box of $$("[type=checkbox]", form)) {
      box.checked = dataset.tick === "all" && !("deduction" in box.dataset);
    }
    save(form, "save");
  } else if (dataset.settle === "mine") {
    form.dataset.seen = form.dataset.theirs;
    // Their new rubric item had the same id as ours, and its ticks must not pass to ours.
    const added = $(".item:not(:has([data-row])) [name=offered]", form);
    if (added) added.value += `-${form.dataset.theirs}`;
    save(form, form.dataset.action.replace(/(un)?tick/, "save"));
  } else if (dataset.settle === "theirs") {
    $(".outcome", form).remove();
    delete form.dataset.edits;
    refresh();
  } else if ("turn" in dataset) {
    const page = document.body.dataset; // Outside <main>, so a refresh leaves it alone.
    page.turned = (+(page.turned ?? 0) + 1) % 4;
  } else if ("blind" in dataset) {
    document.cookie = `blind=${dataset.blind}; SameSite=Strict`;
    afterSaves(() => location.reload());
  }
});

document.addEventListener("keydown", event => {
  const {target, key} = event, chord = event.ctrlKey || event.metaKey;
  const typing = target.matches("textarea, select, input:not([type=checkbox])");
  if (key === "Enter" && (target.type === "checkbox" || (event.repeat && !target.matches("textarea")))) {
    return event.preventDefault();
  }
  if (typing && chord && key === "Enter") target.form.requestSubmit();
  if (typing && (key === "Escape" || (chord && key === "Enter"))) target.blur(); // Keys work again.
  if (typing || leaving || chord || event.altKey || event.repeat) return;
  const wanted = {ArrowRight: "n", ArrowLeft: "p"}[key] ?? key;
  const control = $$("[data-key]").find(each => each.dataset.key === wanted);
  if (!control) return;
  event.preventDefault();
  if (control.matches("textarea")) control.focus();
  else if (control.matches("input:not([type=checkbox])")) { control.focus(); control.select(); }
  else control.click();
});

addEventListener("beforeunload", event => {
  if (unsaved()) event.preventDefault();
});
addEventListener("pageshow", event => {
  leaving = false;
  if (event.persisted) refresh();
});
// A tab that is taken up again may be behind.
document.addEventListener("visibilitychange", () => { if (!document.hidden) refresh(); });

// A PDF in a frame takes the keys when it is clicked. Pointing at the rubric gives them back.
$(".marking")?.addEventListener("pointerover", event => {
  if (document.activeElement.matches("iframe") && !event.target.matches("iframe")) {
    document.activeElement.blur();
  }
});

for (const fold of $$("details[data-remember]")) {
  fold.open = localStorage[`open ${fold.id}`] === "true";
  fold.addEventListener("toggle", () => { localStorage[`open ${fold.id}`] = fold.open; });
}

// Comforts for a student's pages, which also work with no script.
const $ = selector => document.querySelector(selector);
const form = $("#hand-in"), input = $("#files");

function say(text, bad = false) {
  $("#chosen").textContent = text;
  $("#chosen").className = bad ? "bad" : "";
  input.setCustomValidity(bad ? text : "");
}

function describe() {
  const files = [...input.files], most = +form.dataset.megabytes;
  const megabytes = files.reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  if (megabytes > most) say(`That is ${megabytes.toFixed(1)} MB, and the limit is ${most} MB.`, true);
  else say(files.length ? `Not handed in yet: ${files.map(file => file.name).join(", ")}` : "");
}

if (form) {
  input.addEventListener("change", describe);
  // A file that misses the box would otherwise be opened in the place of this page.
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, event => {
      event.preventDefault();
      document.body.classList.toggle("dragging", kind === "dragover");
    });
  }
  addEventListener("drop", ({dataTransfer: {files, items}}) => {
    if ([...items].some(item => item.webkitGetAsEntry()?.isDirectory)) {
      input.value = "";
      say("That is a folder. Zip it first, or drop the files that are in it.", true);
    } else if (files.length) {
      input.files = files;
      describe();
    }
  });
  form.addEventListener("submit", () => {
    $("#hand-in button").disabled = true;
    say("Sending…");
  });
  addEventListener("pageshow", () => {
    $("#hand-in button").disabled = false;
    describe();
  });
}

for (let pause = 100; $("[data-waiting]"); pause = Math.min(pause * 1.3, 3000)) {
  await new Promise(done => setTimeout(done, pause));
  const text = await fetch(location.href).then(reply => reply.ok && reply.text()).catch(() => "");
  const fresh = text && new DOMParser().parseFromString(text, "text/html").querySelector("main");
  if (fresh && fresh.textContent !== $("main").textContent) $("main").replaceWith(fresh);
}

// Ties the controls to the server: previews on every change, and runs followed until they end.
import { drawCascade, setStages } from "./cascade.js";
import { $, attempt, changed, element, painted, pictureUrl, recipe, request, state } from "./common.js";
import { drawPictures, forgetLostPictures } from "./pictures.js";
import "./regions.js";
import { drawDetails, drawHistory, fileUrl, view } from "./results.js";

let finished = [], active = null, chosen = null, previewUrl, previewing = false, stale = false, following = false, followed = false;
const ready = () => Boolean(state.content && state.styles.length);

function order() {
  const options = Object.fromEntries(Object.entries(state.options).filter(([, value]) => value !== ""));
  const asked = { content: state.content.id, styles: state.styles.map((style) => style.id), recipe: recipe(), options };
  if (!painted()) return asked;
  const [content_mask, ...style_masks] = [state.content, ...state.styles].map((picture) => state.masks[picture.id]?.flat);
  if (!content_mask || style_masks.includes(undefined)) throw new Error("A new picture has no regions yet. Paint them, or clear them all.");
  return { ...asked, content_mask, style_masks };
}

function choose(job) {
  chosen = job?.id;
  drawDetails(job);
  drawHistory(finished, chosen, choose);
  if (job) view(fileUrl(job, "result.png"), `${job.label} · ${job.seconds.toFixed(1)} s`, job.content);
}

function drawControls() {
  drawPictures();
  const only = state.stages.length === 1 && state.stages[0].title;
  for (const radio of document.getElementsByName("mode")) radio.checked = radio.value === only;
  $("#strength").value = state.options.strength;
  $("#strength-value").value = state.options.strength.toFixed(2);
  $("#size").value = state.options.size;
  $("#keep-colors").checked = state.options.keep_colors;
  $("#regions-state").textContent = painted() ? "Regions are painted" : "Regions";
  $("#edit-regions").textContent = painted() ? "Edit regions" : "Paint regions";
  $("#run").disabled = $("#edit-regions").disabled = !ready();
  $("#viewer").hidden = !(state.content || finished.length || active);
  $("#welcome").hidden = !$("#viewer").hidden;
}

const check = () =>
  attempt("#cascade-error", async () => {
    const { advice } = await request("advice", "POST", recipe());
    $("#advice").replaceChildren(...advice.map((text) => element("li", {}, text)));
    return true;
  });

// One preview at a time. Changes made meanwhile get one more afterwards.
async function preview() {
  stale = previewing;
  if (previewing) return;
  previewing = true;
  if ((await check()) && state.content && !active) {
    choose(null);
    if (!ready()) await view(pictureUrl(state.content.id), "Now add a style", state.content.id);
    else
      await attempt("#run-error", async () => {
        const asked = order();
        const [old, picture] = [previewUrl, await request("preview", "POST", asked)];
        previewUrl = URL.createObjectURL(picture);
        if (!active && !chosen) await view(previewUrl, "Quick preview · Run makes the finished picture", asked.content);
        URL.revokeObjectURL(old);
      });
  }
  previewing = false;
  if (stale) preview();
}

function drawProgress() {
  const hadFocus = [$("#run"), $("#cancel")].includes(document.activeElement);
  $("#progress").hidden = $("#cancel").hidden = !active;
  $("#run").hidden = Boolean(active);
  if (hadFocus) $(active ? "#cancel" : "#run").focus();
  if (!active) return;
  const left = active.fraction > 0.03 ? `, about ${Math.ceil(active.seconds * (1 / active.fraction - 1))} s left` : "";
  $("#progress progress").value = active.fraction;
  $("#progress span").textContent = active.stage ? `${active.stage}${left}` : "Starting…";
}

async function follow() {
  if (following) return;
  following = true;
  try {
    do {
      const [jobs, before] = [await request("jobs"), active];
      finished = jobs.filter((job) => job.status === "done");
      active = jobs.find((job) => ["waiting", "running"].includes(job.status)) ?? null;
      followed ||= Boolean(active);
      const ended = jobs.find((job) => job.id === before?.id && job.id !== active?.id);
      drawProgress();
      if (!before || !active) drawControls();
      if (ended?.status === "done") choose(ended);
      if (ended?.status === "failed") $("#run-error").textContent = ended.error;
      if (ended?.status === "cancelled") await view(previewUrl ?? pictureUrl(ended.content), "Cancelled", ended.content);
      if (active?.frames && active.frames !== before?.frames) await view(`api/jobs/${active.id}/frame?${active.frames}`, `Running ${active.label}…`, active.content);
      if (active) await new Promise((wake) => setTimeout(wake, 200));
    } while (active);
  } finally {
    following = false;
    active = null;
    drawProgress();
  }
}

const option = (name, read) => (event) => ((state.options[name] = read(event.target)), changed());
$("#strength").oninput = option("strength", (input) => input.valueAsNumber);
$("#size").onchange = option("size", (input) => Number(input.value) || input.value);
$("#keep-colors").onchange = option("keep_colors", (input) => input.checked);
for (const radio of document.getElementsByName("mode"))
  radio.onchange = () => {
    state.options.size = radio.value === "photo" ? "" : state.options.size;
    setStages(radio.value);
  };
$("#run").onclick = () =>
  attempt("#run-error", async () => {
    active = await request("jobs", "POST", order());
    choose(null);
    await follow();
  });
$("#cancel").onclick = () => attempt("#run-error", () => request(`jobs/${active.id}`, "DELETE"));
document.addEventListener("changed", () => (drawControls(), preview()));

await forgetLostPictures();
drawCascade();
drawControls();
check();
await attempt("#run-error", follow);
// How a run ended stays in view, even if it was cancelled or failed.
if (!followed && !chosen) {
  if (finished.length && (!state.content || finished.at(-1).content === state.content.id)) choose(finished.at(-1));
  else preview();
}

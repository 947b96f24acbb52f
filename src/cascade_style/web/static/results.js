// Runs: starting and cancelling them, the list of them, and what the one in view was made with.
import { titleOf } from "./cascade.js";
import { checked, isTable, problems } from "./fields.js";
import { isAdding, replaceAll } from "./pictures.js";
import { Plot } from "./plot.js";
import { ask } from "./server.js";
import { OPTIONS } from "./settings.js";
import { catalogue, change, edit, isActive, isPainted, isReady, kept, later, photoIndex, same, show, shownRun, state, ui, usualOptions } from "./state.js";
import { Fault, capital, html } from "./view.js";

export const fileUrl = (run, name) => `api/runs/${run.id}/files/${encodeURIComponent(name)}`;
export const viewUrl = (run, index, name) => `api/runs/${run.id}/views/${index}/${name}`;
export const recordOf = (run) => ask("records", `runs/${run.id}?${run.status}-${Object.keys(run.made).length}`).value;
const facts = (run, index) => [run.styles.join(" + "), `strength ${run.strength}`, run.made[index]?.join("\u00a0×\u00a0")].filter(Boolean);
export const caption = (run, index = 0) => [`${run.number}. ${run.title}`, ...facts(run, index)].join(" · ");

const start = () => later("run", () => change("runs", "POST", state.order), ({ id }) => show({ showing: id }), () => [state.order, state.view.showing]);

function progress(run) {
  const { fraction, stage } = run.progress, left = fraction > 0.03 ? `, about ${Math.ceil(run.seconds * (1 / fraction - 1))} s left` : "";
  const cancel = () => (show({ showing: run.id }), later(`cancel ${run.id}`, () => change(`runs/${run.id}/cancel`, "POST"), () => {}));
  return html`<div class="progress" key=${run.id}>
    <label>${run.number}. ${run.status === "waiting" ? "Waiting" : stage ? `${stage}${left}` : "Starting…"}<progress max="1" value=${fraction} /></label>
    <button class="cancel" aria-label="Cancel run ${run.number}" onClick=${cancel}>Cancel</button>
  </div>`;
}

export function RunBar() {
  const [problem] = problems(), count = state.order.photos.length, placed = problem?.at.length > 0;
  const refused = Boolean(problem) && (count === 1 || problem === checked().error?.problems?.[0]); // One photograph does not stop others.
  const reveal = () => {
    const first = document.querySelector("#controls :is([aria-invalid=true], section .error)");
    first.scrollIntoView({ block: "center" });
    first.focus();
  };
  return html`<footer>
    <${Fault} id="run-error" text=${ui.down || ui.unsaved || (problem ? !placed && problem.error : ui.errors.run)} />
    ${placed && html`<button id="mend" onClick=${reveal}>A setting needs mending. Show it</button>`}
    ${kept.runs.filter(isActive).map(progress)}
    <button id="run" key="run" class="primary" disabled=${!isReady() || isAdding() || refused} onClick=${start}>
      ${count > 1 ? `Run on ${count} photographs` : "Run"}
    </button>
  </footer>`;
}

export function History() {
  const runs = kept.runs.filter((run) => run.status !== "cancelled" || Object.keys(run.made).length);
  const card = (run) => {
    const [index] = Object.keys(run.made), several = run.photos.length > 1 && `${Object.keys(run.made).length} of ${run.photos.length} pictures`;
    return html`<button key=${run.id} id="run-${run.id}" aria-pressed=${run === shownRun()} onClick=${() => show({ showing: run.id })}>
      ${index && html`<img src=${viewUrl(run, index, "thumbnail")} alt="" loading="lazy" />`}
      <b>${run.number}. ${run.title}</b>
      <span>${[...facts(run, index), several, run.status !== "done" && capital(run.status)].filter(Boolean).join(" · ")}</span>
    </button>`;
  };
  return runs.length > 0 && html`<section id="history"><h2>Results</h2><div>${runs.toReversed().map(card)}</div></section>`;
}

// List the settings of a table that are not those of another. With no other, list all that are set.
function differences(ours, theirs, path = []) {
  const holdsTables = (value) => isTable(value) || isTable(value?.[0]);
  if (same(ours, theirs) || (theirs === undefined && !(ours && String(ours)))) return [];
  if (ours === undefined) return [`without ${path.join(" ")}`];
  if (!holdsTables(ours)) return [`${path.join(" ")} ${ours ?? "usual"}`];
  const other = holdsTables(theirs) ? theirs : {}, name = (key) => (Array.isArray(ours) ? titleOf(ours[key] ?? other[key]) : key.replaceAll("_", " "));
  return Object.keys({ ...ours, ...other }).flatMap((key) => differences(ours[key], other[key], [...path, name(key)]));
}

function settingsOf({ photos, styles, stages, options, one_look }, run) {
  const stage = (table) => {
    const changes = differences(table, catalogue.recipes[table.title]?.table ?? { method: table.method, title: table.title });
    return titleOf(table) + (changes.length ? ` (${changes.join("; ")})` : "");
  };
  const worded = (name) => OPTIONS[name].labelled?.find(([value]) => value === options[name])?.[1] ?? (options[name] === true ? "Yes" : options[name]);
  return [
    ["Photograph", photos.map(({ name }) => name).join(", ")],
    ["Style", styles.map(({ name, weight }) => (styles.length > 1 ? `${name} (weight ${weight})` : name)).join(", ")],
    run.title !== "lut" && ["Stages", stages.map(stage).join(" → ")],
    ...Object.keys(OPTIONS).map((name) => (["strength", "size"].includes(name) || options[name] !== usualOptions[name]) && [OPTIONS[name].label, worded(name)]),
    photos.some(isPainted) && ["Regions", "Painted"],
    !one_look && photos.length > 1 && ["The same colours for all", "No"],
    !isActive(run) && ["Time", `${run.seconds.toFixed(1)} s`],
  ].filter(Boolean);
}

export function deleteRun(run) {
  if (confirm(`Delete result ${run.number}? This cannot be undone.`)) later("delete", () => change(`runs/${run.id}`, "DELETE"), () => {});
}

function files(run, index, made) {
  const link = ({ name, label }) => html`<a class="button" href=${fileUrl(run, name)} download=${name}>${label}</a>`;
  const step = ({ name, seconds, reused, losses }, number) => html`<figure>
    <figcaption>${number + 1}. ${name} · ${reused ? "kept from an earlier run" : `${seconds.toFixed(1)} s`}</figcaption>
    ${run.photos.length === 1 && html`<img src=${viewUrl(run, index, `stage-${number}`)} alt="After ${name}" />`}<${Plot} losses=${losses} />
  </figure>`;
  return html`<ul id="notices">${made.notices.map((text) => html`<li>${text}</li>`)}</ul>
    <h2>To make it again, run this beside these files</h2>
    <div id="command"><code>${made.command}</code><button onClick=${() => navigator.clipboard.writeText(made.command)}>Copy</button></div>
    <div id="downloads" class="bar">${made.files.map(link)}<a id="everything" class="button" href="api/runs/${run.id}/zip?everything=true" download>All files, as a ZIP</a></div>
    <div id="stage-results">${made.steps.map(step)}</div>`;
}

export function Details() {
  const run = shownRun(), record = run && recordOf(run);
  if (!record) return null;
  const index = photoIndex(run.photos), made = record.made[index], current = same(record.order, state.order);
  const bringBack = () => (edit(record.order), show({ showing: run.id, photo: index }));
  const asFile = async () => [new File([await (await fetch(fileUrl(run, made.name))).blob()], made.name)];
  return html`<section id="details">
    ${record.errors.map((text) => html`<${Fault} text=${capital(text)} />`)}
    <h2>Settings of ${made ? "result" : "run"} ${run.number}</h2>
    <dl>${settingsOf(record.order, run).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
    <div class="bar">
      <button id="bring-back" aria-disabled=${current} onClick=${() => current || bringBack()}>${current ? "These are the current settings" : "Bring back these settings"}</button>
      ${made && html`<button id="reuse" onClick=${() => replaceAll("photos", asFile())}>Use as the photograph</button>`}
      ${!isActive(run) && html`<button id="delete" onClick=${() => deleteRun(run)}>Delete</button>`}
    </div>
    <${Fault} text=${ui.errors.delete} />
    ${made && files(run, index, made)}
  </section>`;
}

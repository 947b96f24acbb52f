// What the studio keeps, and deleting it.
import { place } from "./pictures.js";
import { caption, deleteRun, viewUrl } from "./results.js";
import { ask } from "./server.js";
import { catalogue, change, isActive, kept, later, redraw, startAfresh, ui } from "./state.js";
import { Dialog, Fault, Thumbnail, closeDialog, html } from "./view.js";

const megabytes = (bytes) => Math.ceil(bytes / 1e6).toLocaleString("en");

function picture(entry) {
  const use = (list, text) => html`<button aria-label="Use ${entry.name} as the ${text}" onClick=${(event) => (place(list, [entry], 0, Infinity), closeDialog(event))}>As ${text}</button>`;
  const remove = () => confirm(`Delete the studio's copy of ${entry.name}?`) && later("delete", () => change(`pictures/${entry.id}`, "DELETE"), () => {});
  return html`<li key=${entry.id}><${Thumbnail} id=${entry.id} /><span>${entry.name}</span>
    ${entry.kind === "picture" && use("photos", "photograph")}${entry.kind !== "mask" && use("styles", "style")}
    <button aria-label="Delete ${entry.name}" onClick=${remove}>Delete</button>
  </li>`;
}

function result(run) {
  const [index] = Object.keys(run.made);
  return html`<li key=${run.id}>${index && html`<img src=${viewUrl(run, index, "thumbnail")} alt="" loading="lazy" />`}<span>${caption(run, index)}</span>
    <button aria-label="Delete result ${run.number}" onClick=${() => deleteRun(run)}>Delete</button>
  </li>`;
}

export function Kept() {
  const pictures = Object.values(kept.pictures).filter(({ id }) => !(id in catalogue.styles)), runs = kept.runs.filter((run) => !isActive(run));
  const room = ask("records", `room?${[...pictures, ...runs].map(({ id }) => id[0]).join("")}`).value;
  const wipe = () => confirm("Delete every picture, region, cascade and result? This cannot be undone.") && later("delete", () => change("kept", "DELETE"), startAfresh);
  return html`<${Dialog} id="kept" title="Kept on this machine" close=${() => redraw({ dialog: null })}>
    <p class="hint" id="room">${room && `${megabytes(room.used)} of ${megabytes(room.most)} MB, in ${room.folder}. Nothing goes until you delete it.`}</p>
    <div class="bar end"><button id="wipe" onClick=${wipe}>Delete everything</button><button class="primary" autofocus onClick=${closeDialog}>Close</button></div>
    <${Fault} id="kept-error" text=${ui.errors.delete} />
    ${runs.length > 0 && html`<h3>Results</h3><ul>${runs.toReversed().map(result)}</ul>`}
    ${pictures.length > 0 && html`<h3>Pictures</h3><ul>${pictures.toReversed().map(picture)}</ul>`}
  <//>`;
}

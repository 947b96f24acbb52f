// The picture in view. It, its caption and its download all come from one `scene`, so they cannot disagree.
import { previewed, problems } from "./fields.js";
import { Chooser } from "./pictures.js";
import { caption, fileUrl, recordOf, viewUrl } from "./results.js";
import { forgetFailures, kept, photoIndex, redraw, show, shownRun, state, ui } from "./state.js";
import { capital, html } from "./view.js";

const ENDINGS = { waiting: "Waiting", running: "Waiting", cancelled: "Cancelled", failed: "Failed", stopped: "Stopped with the studio" };
const photoUrl = (id) => `api/pictures/${id}${ui.zoom > 1 ? "?side=4096" : ""}`;
const resultUrl = (run, index) => viewUrl(run, index, ui.zoom > 1 ? "full" : "view");
const stem = ({ name }) => name.replace(/\.[^.]+$/, "");
let lastPreview = {};

function runScene(run) {
  const index = photoIndex(run.photos), photo = run.photos[index], name = recordOf(run)?.made[index]?.name;
  if (index in run.made) {
    const download = name && { href: fileUrl(run, name), name, text: "Download" };
    return { photo, url: resultUrl(run, index), label: `Result ${run.number}`, text: caption(run, index), download };
  }
  if (run.status === "running" && run.progress.photo === index)
    return { photo, url: `api/runs/${run.id}/frame?${run.progress.frames}`, key: `${run.id} ${index}`, label: "So far", text: `Running ${run.title}…` };
  return { photo, url: photoUrl(photo), label: "Photograph", text: ENDINGS[run.status], dim: true };
}

function previewScene() {
  const slot = state.order.photos[photoIndex()], photo = slot.id, plain = { photo, url: photoUrl(photo), label: "Photograph" };
  const { value, type, error } = previewed();
  if (error) return { ...plain, text: problems().length ? "No preview until a setting is mended" : capital(error.message), dim: true, failed: true };
  if (!value) return { ...plain, ...(lastPreview.photo === photo && lastPreview), text: "Making a preview…", dim: true, busy: true };
  lastPreview = { photo, url: value, label: "Preview", key: photo };
  const name = [slot, ...state.order.styles.slice(0, 2)].map(stem).join("-") + (type === "image/png" ? "-preview.png" : "-preview.jpg");
  return { ...lastPreview, text: "Quick preview. Run makes the finished picture", download: { href: value, name, text: "Download preview" } };
}

const setSplit = (percent) => redraw({ split: Math.min(100, Math.max(0, percent)) });
const grab = (event) => (event.stopPropagation(), event.button === 0 && event.currentTarget.setPointerCapture(event.pointerId));
const whileHeld = (act) => (event) => event.currentTarget.hasPointerCapture(event.pointerId) && act(event, event.currentTarget);

const divider = () => html`<div id="divider" role="slider" tabindex="0" aria-label="Divider" aria-valuenow=${Math.round(ui.split)} title="Drag to compare"
  onPointerDown=${grab}
  onPointerMove=${whileHeld((event, { parentElement }) => {
    const { left, width } = parentElement.getBoundingClientRect();
    setSplit((100 * (event.clientX - left)) / width);
  })}
  onKeyDown=${(event) => {
    const step = { ArrowLeft: -5, ArrowRight: 5, Home: -100, End: 100 }[event.key];
    if (step) event.preventDefault(), setSplit(ui.split + step);
  }}><span>⇔</span></div>`;

function setZoom({ target }) {
  const pane = document.getElementById("window");
  const centre = [(pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth, (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight];
  redraw({ zoom: target.valueAsNumber });
  queueMicrotask(() => pane.scrollTo(centre[0] * pane.scrollWidth - pane.clientWidth / 2, centre[1] * pane.scrollHeight - pane.clientHeight / 2));
}

export function Viewer() {
  const run = shownRun(), scene = run ? runScene(run) : previewScene(), { photo, download } = scene;
  if (!(photo in kept.pictures)) return null;
  const others = kept.runs.filter((other) => other !== run && other.photos.indexOf(photo) in other.made);
  const against = others.find(({ id }) => id === state.view.against), { width, height } = kept.pictures[photo];
  const before = against ? resultUrl(against, against.photos.indexOf(photo)) : photoUrl(photo);
  const count = Object.keys(run?.made ?? {}).length;
  const compare = ({ target }) => (show({ against: target.value || null }), setSplit(50));
  return html`<div id="viewer">
      <div id="panes">
        <div id="window" tabindex="0" role="group" aria-label="The picture. Arrow keys move it when it is zoomed." aria-busy=${scene.busy}
          onPointerDown=${(event) => event.pointerType === "mouse" && event.target.matches("img") && grab(event)}
          onPointerMove=${whileHeld((event, pane) => pane.scrollBy(-event.movementX, -event.movementY))}>
          <div id="frame" style=${{ "--ratio": width / height, "--zoom": ui.zoom, "--split": `${ui.split}%` }}>
            <img id="after" key=${scene.key ?? scene.url} src=${scene.url} class=${scene.dim && "dim"} alt=${scene.label} draggable=${false} />
            ${ui.split > 0 && html`<img id="before" key="before ${before}" src=${before} alt="" draggable=${false} />`}
            ${divider()}
          </div>
        </div>
        ${ui.split > 0 && html`<b id="before-label">${against ? `Result ${against.number}` : "Photograph"}</b>`}
        ${ui.split < 100 && html`<b id="after-label">${scene.label}</b>`}
      </div>
      <div class="bar">
        <strong id="showing" role="status">${scene.text}</strong>
        ${scene.failed && html`<button id="retry" onClick=${forgetFailures}>Try again</button>`}
        ${download && html`<a id="download" class=${run ? "button primary" : "button"} href=${download.href} download=${download.name}>${download.text}</a>`}
      </div>
    </div>
    <div id="tools" class="bar">
      <label>Compare with <select id="against" value=${against?.id ?? ""} onChange=${compare}>
        <option value="">the photograph</option>${others.map((other) => html`<option value=${other.id}>result ${other.number}</option>`)}
      </select></label>
      <label>Zoom <input id="zoom" type="range" min="1" max="8" step="0.25" value=${ui.zoom} onInput=${setZoom} /></label>
      ${count > 1 && html`<a id="download-all" class="button primary" href="api/runs/${run.id}/zip" download>Download all ${count}</a>`}
      ${run && state.order.photos.length > 0 && html`<button id="back" onClick=${() => show({ showing: null })}>Back to the preview</button>`}
      <${Chooser} photos=${run?.photos ?? state.order.photos.map(({ id }) => id)} />
    </div>`;
}

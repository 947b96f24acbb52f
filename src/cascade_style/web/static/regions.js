// Painting regions. Strokes are part of the order, so there is nothing to save or wait for before a run.
import { request } from "./server.js";
import { canUndo, catalogue, edit, editAt, isPainted, kept, later, photoIndex, redraw, show, state, ui, undo } from "./state.js";
import { Dialog, Fault, FileButton, capital, closeDialog, dropping, html } from "./view.js";

const KEY_STEP = 16, LEAST_STEP = 3;
const paths = () => [["photos", photoIndex()], ...state.order.styles.map((_, index) => ["styles", index])];
const slotAt = ([list, index]) => state.order[list][index];
const watched = () => [Boolean(state.view.painting), state.order.photos, state.order.styles, photoIndex()];

// The other painted photographs, whose colours pair with those of the same styles.
const sharing = () => state.order.photos.flatMap((photo, index) => (isPainted(photo) && index !== photoIndex() ? [["photos", index]] : []));

function setMasks(places, maskFor) {
  const order = structuredClone(state.order);
  places.forEach(([list, index], number) => Object.assign(order[list][index], { mask: maskFor(number), strokes: [] }));
  edit(order);
}

const clear = () => setMasks(sharing().length ? paths().slice(0, 1) : paths(), () => null);

function find() {
  if (sharing().length && !confirm("Other photographs are painted to match these styles. Find their regions anew too?")) return;
  const places = [...paths(), ...sharing()], work = () => request("regions", "POST", places.map((path) => slotAt(path).id));
  later("regions", work, (masks) => setMasks(places, (number) => masks[number].id), watched);
}

function load(path, [file]) {
  const work = () => request(`uploads/mask?picture=${slotAt(path).id}&name=${encodeURIComponent(file.name)}`, "POST", file);
  later(`mask ${path}`, work, ({ id }) => editAt(path, { ...slotAt(path), mask: id, strokes: [] }), () => slotAt(path));
}

const layers = new Map();
// Return a mask with its unpainted part clear, once it has loaded.
function layerOf(id) {
  if (layers.has(id)) return layers.get(id);
  layers.set(id, null);
  request(`pictures/${id}`).then(createImageBitmap).then((mask) => {
    const layer = new OffscreenCanvas(mask.width, mask.height), pen = layer.getContext("2d");
    pen.drawImage(mask, 0, 0);
    const pixels = pen.getImageData(0, 0, mask.width, mask.height), { data } = pixels, bare = parseInt(catalogue.bare.slice(1), 16);
    for (let at = 0; at < data.length; at += 4) if (((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) === bare) data[at + 3] = 0;
    pen.putImageData(pixels, 0, 0);
    layers.set(id, layer);
    redraw();
  }, () => layers.delete(id));
  return null;
}

function paint(canvas, mask, strokes) {
  const pen = canvas.getContext("2d"), layer = mask && layerOf(mask);
  pen.reset();
  if (layer) pen.drawImage(layer, 0, 0);
  for (const { color, width, points } of strokes) {
    const globalCompositeOperation = color === catalogue.bare ? "destination-out" : "source-over";
    Object.assign(pen, { lineWidth: width, lineCap: "round", lineJoin: "round", strokeStyle: color, globalCompositeOperation });
    pen.stroke(new Path2D(`M${points.join("L")}l0.01,0`));
  }
}

function isBlank([width, height], mask, strokes) {
  const canvas = new OffscreenCanvas(width, height);
  paint(canvas, mask, strokes);
  return (!mask || layerOf(mask)) && !canvas.getContext("2d").getImageData(0, 0, width, height).data.some(Boolean);
}

const strokeOf = (points) => ({ color: ui.brush, width: ui.brushWidth, points });

function handlers(path, size) {
  const board = String(path), clamp = (point) => point.map((value, axis) => Math.round(Math.min(Math.max(value, 0), size[axis])));
  const place = ({ offsetX, offsetY, target }) => clamp([(offsetX * size[0]) / target.clientWidth, (offsetY * size[1]) / target.clientHeight]);
  const keep = (points, merging) => {
    const slot = slotAt(path), strokes = [...slot.strokes, strokeOf(points)];
    const erased = ui.brush === catalogue.bare && isBlank(size, slot.mask, strokes);
    editAt(path, erased ? { ...slot, mask: null, strokes: [] } : { ...slot, strokes }, merging);
  };
  const cursor = () => (ui.cursor?.board === board ? ui.cursor.at : clamp(size.map((side) => side / 2)));
  return {
    // A second finger means a pinch, so the first one's stroke is dropped.
    onPointerDown(event) {
      if (event.button !== 0 || !event.isPrimary || event.ctrlKey) return redraw({ stroke: null });
      event.target.setPointerCapture(event.pointerId);
      redraw({ stroke: { board, points: [place(event)] } });
    },
    onPointerMove(event) {
      const at = place(event), points = ui.stroke?.board === board && ui.stroke.points;
      if (points && Math.hypot(...at.map((value, axis) => value - points.at(-1)[axis])) >= LEAST_STEP) points.push(at);
      redraw({ cursor: { board, at } });
    },
    onPointerUp: () => (ui.stroke?.board === board && keep(ui.stroke.points), redraw({ stroke: null })),
    onPointerCancel: () => redraw({ stroke: null }),
    onFocus: () => redraw({ cursor: { board, at: cursor() } }),
    onKeyDown(event) {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1], " ": [0, 0] }[event.key];
      if (!step) return;
      event.preventDefault();
      const from = cursor(), at = clamp(from.map((value, axis) => value + KEY_STEP * step[axis]));
      if (event.shiftKey || event.key === " ") keep([from, at], true);
      redraw({ cursor: { board, at } });
    },
  };
}

function board(path) {
  const slot = slotAt(path), picture = kept.pictures[slot.id], name = String(path);
  if (!picture) return html`<p>${slot.name} was deleted.</p>`;
  const size = [picture.width, picture.height].map((side) => Math.max(1, Math.round((side * catalogue.limits.board) / Math.max(picture.width, picture.height))));
  const strokes = ui.stroke?.board === name ? [...slot.strokes, strokeOf(ui.stroke.points)] : slot.strokes;
  const percent = (value, axis) => `${(100 * value) / size[axis]}%`, at = ui.cursor?.board === name && ui.cursor.at;
  return html`<figure key=${name} style=${{ "--ratio": size[0] / size[1] }} ...${dropping((files) => load(path, files))}>
    <div>
      <img src="api/pictures/${slot.id}" alt="" />
      <canvas width=${size[0]} height=${size[1]} tabindex="0" role="application" aria-label="Regions of ${slot.name}"
        ref=${(canvas) => void (canvas && paint(canvas, slot.mask, strokes))} ...${handlers(path, size)} />
      ${at && html`<i style=${{ left: percent(at[0], 0), top: percent(at[1], 1), width: percent(ui.brushWidth, 0) }} />`}
    </div>
    <figcaption class="row"><span class="name">${slot.name}</span>
      <${FileButton} aria-label="Load a mask for ${slot.name}" take=${(files) => load(path, files)}>Load a mask<//>
    </figcaption>
    <${Fault} text=${ui.errors[`mask ${path}`]} />
  </figure>`;
}

export function Regions() {
  const before = state.view.painting, finding = ui.busy.has("regions");
  const brush = ([color, name]) => html`<label title=${capital(name)} style=${{ background: color === catalogue.bare ? "" : color }}>
    <input type="radio" name="brush" aria-label=${capital(name)} checked=${color === ui.brush} onChange=${() => redraw({ brush: color })} />${color === catalogue.bare && "Erase"}
  </label>`;
  const stray = () => redraw({ errors: { regions: "Drop a mask on the picture that it belongs to." } });
  const done = () => show({ painting: null }), leave = (event) => (closeDialog(event), done());
  const cancel = (event) => {
    for (const path of paths()) ui.busy.delete(`mask ${path}`);
    edit(before);
    leave(event);
  };
  return html`<${Dialog} id="regions" title="Paint things that belong together in the same colour" close=${done} ...${dropping(stray)}>
    <div class="bar">
      <div id="brushes" role="radiogroup" aria-label="Brush colour">${[...Object.entries(catalogue.brushes), [catalogue.bare, "erase"]].map(brush)}</div>
      <label>Brush <input type="range" min="8" max="240" step="8" value=${ui.brushWidth} onInput=${({ target }) => redraw({ brushWidth: target.valueAsNumber })} /></label>
      <span class="group">
        <button id="regions-undo" aria-disabled=${!canUndo()} onClick=${undo}>Undo</button>
        <button id="clear" onClick=${clear}>Clear</button>
        <button id="find" aria-disabled=${finding} onClick=${() => finding || find()}>${finding ? "Finding…" : "Find automatically"}</button>
      </span>
    </div>
    <${Fault} id="regions-error" text=${ui.errors.regions} />
    <div id="canvases">${paths().map(board)}</div>
    <p class="hint">Rough outlines are enough. What you leave bare takes the styles that you leave wholly bare, or else the bare part of each.
      By keyboard: arrows move the brush, with Shift they paint, and Space dabs.</p>
    <div class="bar end">
      <button id="regions-cancel" onClick=${cancel}>Cancel</button>
      <button id="regions-done" class="primary" onClick=${leave}>Done</button>
    </div>
  <//>`;
}

// The photographs and styles: pick, drop or paste them.
import { loadRecipe } from "./cascade.js";
import { problemAt } from "./fields.js";
import { request } from "./server.js";
import { catalogue, change, edit, editAt, kept, later, photoIndex, redraw, show, state, ui } from "./state.js";
import { Dialog, Fault, FileButton, Thumbnail, closeDialog, dropping, html } from "./view.js";

// A picture that comes back to a list has the regions that it left with.
export const slotOf = ({ id, name }, known = []) => known.find((slot) => slot.id === id) ?? { id, name, mask: null, strokes: [], weight: 1 };
const isCube = ({ name }) => /\.cube$/i.test(name);
const isRecipe = ({ name }) => /\.toml$/i.test(name);
export const isAdding = () => [...ui.busy.keys()].some((name) => /^(photos|styles|recipe|mask)/.test(name));

export async function upload(file) {
  if (file.size > catalogue.limits.upload) throw new Error(`${file.name}: too large: the limit is ${catalogue.limits.upload / 1e6} MB`);
  return request(`uploads/picture?name=${encodeURIComponent(file.name)}`, "POST", file);
}

// Put pictures in a list, "photos" or "styles": in place of `count` of them from `at`, or with no `at`, at its end.
export function place(list, pictures, at, count = 1) {
  const slots = state.order[list], most = catalogue.limits[list], room = most - slots.toSpliced(at ?? Infinity, count).length;
  const left = pictures.slice(room);
  edit({ [list]: slots.toSpliced(at ?? Infinity, count, ...pictures.slice(0, room).map((picture) => slotOf(picture, [...slots, ...state.aside]))) });
  return left.length ? [`The limit is ${most} ${list}, so these were left out: ${left.map(({ name }) => name).join(", ")}.`] : [];
}

let additions = 0;
export function add(list, files, at, count = 1) {
  const refusals = [];
  const send = async () => {
    const pictures = [];
    for (const file of await files)
      if (list === "photos" && isCube(file)) refusals.push(`${file.name}: a .cube file is not a picture; it can be the style.`);
      else await upload(file).then((picture) => pictures.push(picture), (error) => refusals.push(`${error.message}.`));
    await change("kept");
    return pictures;
  };
  const apply = (pictures) => {
    if (pictures.length) refusals.push(...place(list, pictures, at, count));
    ui.errors[list] = refusals.join(" ");
  };
  // Adding at the end is right whatever has happened meanwhile. Replacing is not.
  const replaced = () => state.order[list].slice(at, at + count).map(({ id }) => id);
  const unused = (pictures) => (ui.errors[list] = [...refusals, ...pictures.map(({ name }) => `${name} came after a later choice, so it is only under Kept.`)].join(" "));
  if (at === undefined) later(`${list} new ${additions++}`, send, apply);
  else later(count === 1 ? `${list} ${at}` : list, send, apply, replaced, unused);
}

export const replaceAll = (list, files) => add(list, files, 0, Infinity);

// Files that were dropped or pasted on no slot.
export function receive(files) {
  const list = files.every(isCube) ? "styles" : "photos";
  if (state.order[list].length || files.some(isRecipe)) redraw({ offered: files });
  else replaceAll(list, files);
}

export function Offer() {
  const files = ui.offered, several = files.length > 1, recipe = files.some(isRecipe), cube = files.some(isCube);
  const choice = (text, act) => html`<button onClick=${(event) => (act(), closeDialog(event))}>${text}</button>`;
  return html`<${Dialog} id="offer" title="Use ${several ? `${files.length} files` : files[0].name} as…" close=${() => redraw({ offered: null })}>
    <div class="bar">
      ${!recipe && !cube && choice(several ? "The photographs" : "The photograph", () => replaceAll("photos", files))}
      ${!recipe && !cube && choice(several ? "More photographs" : "Another photograph", () => add("photos", files))}
      ${!recipe && choice(several ? "The styles" : "The style", () => replaceAll("styles", files))}
      ${!recipe && !cube && choice(several ? "More styles" : "Another style", () => add("styles", files))}
      ${(recipe || !(several || cube)) && choice("The recipe", () => loadRecipe(recipe ? files.filter(isRecipe) : files))}
      ${choice("Cancel", () => {})}
    </div>
  <//>`;
}

function weightOf(slot, index, styles) {
  const share = Math.round((100 * slot.weight) / styles.reduce((sum, { weight }) => sum + weight, 0)) || 0;
  return html`<label class="row weight" title="This style's share of the mixture">
    <input type="range" min="0" max=${Math.max(4, slot.weight)} step="0.05" value=${slot.weight} aria-label="Weight of ${slot.name}"
      onInput=${({ target }) => editAt(["styles", index, "weight"], target.valueAsNumber, true)} /><output>${share}%</output>
  </label>`;
}

function Slots({ list, noun }) {
  const slots = state.order[list], more = (files) => add(list, files);
  const slot = (each, index) => {
    const take = (files) => add(list, files, index);
    return html`<div class="slot" key=${index} ...${dropping(take)}>
      <${FileButton} class="pick" id="${list}-${index}" multiple take=${take} aria-label="Replace the ${noun} ${each.name}" title="Replace">
        ${each.id in kept.pictures ? html`<${Thumbnail} id=${each.id} />` : "Deleted"}
      <//>
      <button class="small" aria-label="Remove ${each.name}" title="Remove" onClick=${() => edit({ [list]: slots.toSpliced(index, 1) })}>×</button>
      <span class="name" title=${each.name}>${each.name}</span>
      ${list === "styles" && slots.length > 1 && weightOf(each, index, slots)}
    </div>`;
  };
  const adding = [...ui.busy.keys()].some((name) => name.startsWith(list));
  return html`<div class="slots" id=${list}>
      ${slots.map(slot)}
      <div class="slot" key="more" ...${dropping(more)}>
        <${FileButton} class="pick" id="add-${list}" multiple take=${more}>${adding ? "Adding…" : `+ ${slots.length ? "Another" : "Your"} ${noun}`}<//>
      </div>
    </div>
    <${Fault} id="${list}-error" text=${ui.errors[list] || problemAt([list])} />`;
}

export function Pictures() {
  const mix = ({ target }) => (ui.errors.styles = place("styles", [kept.pictures[target.value]]).join());
  return html`<h2>Photograph</h2><${Slots} list="photos" noun="photograph" />
    <h2>Style</h2><${Slots} list="styles" noun="style or .cube" />
    ${state.order.styles.length > 1 && html`<p class="hint">The sliders set each style's weight.</p>`}
    ${state.order.styles.length > 0 && html`<div class="row"><select id="mix" aria-label="Mix in a built-in style" value="" onChange=${mix}>
      <option value="">Mix in a built-in style…</option>${Object.keys(catalogue.styles).map((name) => html`<option>${name}</option>`)}
    </select></div>`}`;
}

// With several photographs, choose the one in view.
export function Chooser({ photos }) {
  const button = (id, index) => html`<button key=${index} aria-label="Photograph ${index + 1}" aria-pressed=${index === photoIndex(photos)}
    onClick=${() => show({ photo: index })}>${id in kept.pictures && html`<${Thumbnail} id=${id} />`}</button>`;
  return photos.length > 1 && html`<div id="chooser" role="group" aria-label="The photograph in view">${photos.map(button)}</div>`;
}

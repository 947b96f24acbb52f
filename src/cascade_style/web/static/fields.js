// Controls made from the settings that the server describes, each with its problem beside it.
import { ask } from "./server.js";
import { editAt, isReady, photoIndex, redraw, same, state, ui } from "./state.js";
import { capital, html } from "./view.js";

export const checked = () => ask("check", "check", state.order);
export const previewed = () => (isReady() ? ask("pictures", "preview", { ...state.order, photos: [state.order.photos[photoIndex()]] }) : {});
// Some problems show only once work has begun, as it does for a preview.
export const problems = () => checked().error?.problems ?? previewed().error?.problems?.filter(({ at }) => at.length) ?? [];
export const problemAt = (path) => problems().find(({ at }) => same(at, path))?.error;
const hasProblemIn = (path) => problems().some(({ at }) => same(at.slice(0, path.length), path));
export const isTable = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

// A fold stays open under its `name` wherever it moves, and opens by itself on a problem that it `holds`.
export function Fold({ name, title, holds = [], children }) {
  if (holds.some(hasProblemIn)) ui.open.add(name);
  const toggle = (event) => (event.preventDefault(), ui.open.delete(name) || ui.open.add(name), redraw());
  const open = ui.open.has(name);
  return html`<details open=${open}><summary onClick=${toggle}>${title}</summary>${open && children()}</details>`;
}

// What is no number stays as it was typed, and the server says what is wrong with it.
const numberOr = (text) => (text.trim() && Math.abs(text) <= Number.MAX_SAFE_INTEGER ? Number(text) : text);

function parsed(text, { shape, optional }) {
  if (shape === "list") return text.split(/[\s,]+/).filter(Boolean).map(numberOr);
  if (optional && !text.trim()) return null;
  return shape === "text" ? text : numberOr(shape === "number" ? text.replace(",", ".") : text);
}

function input(path, value, about, common) {
  const { shape, optional } = about;
  const listed = about.choices?.length ? about.choices.map((choice) => [choice, choice]) : null;
  const choices = about.labelled ?? listed ?? (shape === "switch" && optional && [[null, "Usual"], [true, "Yes"], [false, "No"]]);
  if (choices) {
    const all = choices.some(([choice]) => choice === value) ? choices : [[value, isTable(value) ? value.title || value.method : value], ...choices];
    return html`<select ...${common} value=${all.findIndex(([choice]) => choice === value)} onChange=${({ target }) => editAt(path, all[target.value][0])}>
      ${all.map(([, text], index) => html`<option value=${index}>${text}</option>`)}
    </select>`;
  }
  if (shape === "switch") return html`<input ...${common} type="checkbox" checked=${value} onChange=${({ target }) => editAt(path, target.checked)} />`;
  // While "1." is being typed it means 1, and must not be rewritten as that.
  const fill = (box) => void (box && !same(parsed(box.value, about), value) && (box.value = [value ?? ""].flat().join(", ")));
  return html`<input ...${common} type="text" inputmode=${{ whole: "numeric", number: "decimal" }[shape]} ref=${fill}
    placeholder=${optional ? "usual" : null} onInput=${({ target }) => editAt(path, parsed(target.value, about), true)} />`;
}

const reveal = (node) => void (node?.parentElement.matches(":focus-within") && node.scrollIntoView({ block: "nearest" }));

export function Field({ path, value, about, label, children }) {
  const id = path.join("/").replaceAll(" ", "_"), problem = problemAt(path);
  const common = { id, "aria-invalid": Boolean(problem), "aria-describedby": `${id}-${problem ? "problem" : "help"}` };
  return html`<div class="field" title=${about.help}>
    <div class="row"><label for=${id}>${label ?? capital(path.at(-1).replaceAll("_", " "))}</label>${input(path, value, about, common)}${children}</div>
    ${problem && html`<p class="error" role="alert" id="${id}-problem" ref=${reveal}>${problem}</p>`}
    <p class="hint" id="${id}-help" hidden=${!ui.explaining}>${about.help}</p>
  </div>`;
}

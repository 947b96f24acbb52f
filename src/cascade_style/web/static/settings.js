// The look, and the options that go with any look.
import { Field, Fold, checked, problemAt } from "./fields.js";
import { isAdding } from "./pictures.js";
import { LOOKS, catalogue, edit, editAt, isPainted, isReady, lookOf, photoIndex, redraw, show, stagesOf, state, takesACube, ui } from "./state.js";
import { Fault, html } from "./view.js";

export const OPTIONS = {
  strength: { label: "Strength" },
  size: {
    label: "Size", help: "The long side of the finished picture. The usual is the full size for a grade, and at most 1024 for a painting.",
    labelled: [[null, "Usual"], ...[256, 512, 1024, 2048, 4096].map((side) => [side, `${side} pixels`]), ["full", "Full"]],
  },
  only: {
    label: "Style only", help: "The rest stays as it is. The first use downloads a network of 156 MB.",
    labelled: [[null, "Whole picture"], ["subject", "The subject"], ["background", "The background"]],
  },
  keep_colors: { label: "Keep my colours" },
  style_scale: { label: "Stroke size" },
  effort: { label: "Effort" },
  seed: { label: "Seed" },
  auto_masks: { label: "Find regions on each run" },
  backbone: { label: "Backbone" },
};
const RARE = ["style_scale", "effort", "seed", "auto_masks", "backbone"];

const option = (name) => html`<${Field} key=${name} path=${["options", name]} value=${state.order.options[name]}
  about=${{ ...catalogue.options[name], ...OPTIONS[name] }} label=${OPTIONS[name].label} />`;

function looks() {
  const chosen = lookOf(state.order.stages);
  const radio = (text, stages, on, help) =>
    html`<label title=${help}><input type="radio" name="look" checked=${on} onChange=${() => edit({ stages })} />${text}</label>`;
  return html`<div class="segments" role="radiogroup" aria-label="Look">
    ${Object.entries(LOOKS).map(([name, text]) => radio(text, stagesOf(name), name === chosen, catalogue.recipes[name].description))}
    ${state.own && radio("Your cascade", state.own, !chosen, "The stages as you last built them")}
  </div>${chosen && html`<p class="hint">${catalogue.recipes[chosen].description}</p>`}`;
}

function regions() {
  const { photos, styles } = state.order, photo = photos[photoIndex()], painted = photos.filter(isPainted).length;
  const some = photos.length > 1 ? ` on ${painted} of ${photos.length}` : "";
  const text = painted ? `Regions are painted${some}` : styles.some(isPainted) ? "Unused: the photograph has no regions" : "Regions";
  return html`<div class="row" title="Say which part of a style goes to which part of the photograph">
      <span id="regions-state">${text}</span>
      <button id="edit-regions" disabled=${!isReady() || isAdding()} onClick=${() => show({ painting: state.order, showing: null })}>
        ${photo && isPainted(photo) ? "Edit regions" : "Paint regions"}
      </button>
    </div><${Fault} id="regions-problem" text=${problemAt(["regions"])} />`;
}

export function Settings() {
  const { options, one_look } = state.order;
  const oneLook = { shape: "switch", help: "Fit one table of colours to them all, so that a face has the same colour in each." };
  return html`<h2>Look</h2>
    ${takesACube() ? html`<p class="hint">A .cube file is a whole look, so no stage runs.</p>` : looks()}
    <label class="row" title=${catalogue.options.strength.help}>Strength
      <input id="strength" type="range" min="0" max="2" step="0.05" value=${options.strength}
        onInput=${({ target }) => editAt(["options", "strength"], target.valueAsNumber, true)} /><output>${options.strength.toFixed(2)}</output>
    </label>
    ${["size", "only", "keep_colors"].map(option)}
    ${checked().value?.shares_a_table && html`<${Field} path=${["one_look"]} value=${one_look} about=${oneLook} label="The same colours for all" />`}
    ${regions()}
    <${Fold} name="options" holds=${RARE.map((name) => ["options", name])}
      title=${["More options", ...RARE.filter((name) => options[name] !== catalogue.options[name].usual).map((name) => OPTIONS[name].label)].join(" · ")}>
      ${() => RARE.map(option)}
    <//>
    <label class="row hint">Explain each setting
      <input type="checkbox" checked=${ui.explaining} onChange=${({ target }) => redraw({ explaining: target.checked })} />
    </label>`;
}

// The list of stages, and their settings.
import { Field, Fold, checked, isTable, problemAt } from "./fields.js";
import { request } from "./server.js";
import { catalogue, edit, editAt, later, redraw, stagesOf, state, ui } from "./state.js";
import { Fault, FileButton, capital, html } from "./view.js";

const describe = (table) => catalogue.parts.method[table.method] ?? catalogue.parts.kind[table.kind];
export const titleOf = (table) => table.title || table.method || table.kind;
const field = (table, path, key, label, extra) =>
  html`<${Field} key=${key} path=${[...path, key]} value=${table[key]} about=${describe(table).fields[key]} label=${label}>${extra}<//>`;

function nested(table, path, name, title) {
  const inside = () => html`<p class="hint">${describe(table).help}</p>${settings(table, path, name)}`;
  return html`<${Fold} key=${name} name=${name} title=${title} holds=${[path]}>${inside}<//>`;
}

function losses(loss, path, name) {
  const terms = Object.entries(loss);
  const add = ({ target }) => {
    let key = target.value;
    for (let number = 2; key in loss; number++) key = `${target.value}-${number}`;
    editAt([...path, key], catalogue.losses[target.value]);
  };
  const row = ([key, term]) => {
    const remove = () => editAt(path, Object.fromEntries(terms.filter(([other]) => other !== key)));
    const button = html`<button class="small" aria-label="Remove the loss ${key}" title="Remove" disabled=${terms.length < 2} onClick=${remove}>×</button>`;
    const about = { ...describe(term).fields.weight, help: describe(term).help };
    return html`<${Field} key=${key} path=${[...path, key, "weight"]} value=${term.weight} about=${about} label=${key}>${button}<//>`;
  };
  const others = terms.flatMap(([key, term]) => Object.keys(term).filter((each) => each !== "weight").map((each) => [...path, key, each]));
  return html`<h3>Loss weights</h3>${terms.map(row)}<${Fault} text=${terms.map(([key]) => problemAt([...path, key])).find(Boolean)} />
    <div class="row"><select aria-label="Add a loss" title="Add a term to the sum" value="" onChange=${add}>
      <option value="">Add a loss…</option>${Object.keys(catalogue.losses).map((kind) => html`<option>${kind}</option>`)}
    </select></div>
    <${Fold} name="${name}/loss" title="Loss settings" holds=${others}>${() => terms.map(([key, term]) => nested(term, [...path, key], `${name}/loss/${key}`, key))}<//>`;
}

function settings(table, path, name) {
  const keys = Object.keys(table).filter((key) => !(table.method ? ["method", "title", "loss"] : ["kind", "weight"]).includes(key));
  const each = (key) => {
    const value = table[key];
    if (key === "stages") return value.map((stage, index) => nested(stage, [...path, key, index], `${name}/${index}`, titleOf(stage)));
    const fold = isTable(value) && nested(value, [...path, key], `${name}/${key}`, `${capital(key)}: ${titleOf(value)}`);
    return [(key === "init" || !(fold || value === null && describe(table).fields[key].shape === "table")) && field(table, path, key), fold];
  };
  const rest = () => keys.map(each), fault = html`<${Fault} text=${table.method && problemAt(path)} />`;
  if (!table.loss) return [fault, rest()];
  return [fault, losses(table.loss, [...path, "loss"], name),
    html`<${Fold} name="${name}/rest" title="Optimiser" holds=${keys.map((key) => [...path, key])}>${rest}<//>`];
}

function stageItem(stage, index, stages) {
  const title = titleOf(stage), path = ["stages", index];
  const name = `${title} ${stages.slice(0, index).filter((other) => titleOf(other) === title).length}`;
  const button = (symbol, action, enabled, to) => {
    const others = stages.toSpliced(index, 1);
    const act = () => {
      edit({ stages: to === undefined ? others : others.toSpliced(to, 0, stage) });
      queueMicrotask(() => document.querySelectorAll("#stages > li > details > summary")[to ?? Math.max(0, index - 1)].focus());
    };
    return html`<button class="small" aria-label="${action} ${title}" title=${action} disabled=${!enabled} onClick=${act}>${symbol}</button>`;
  };
  const inside = () => html`<p class="hint">${catalogue.recipes[stage.title]?.description}</p>${settings(stage, path, name)}`;
  return html`<li key=${name}>
    <${Fold} name=${name} title="${index + 1}. ${title}" holds=${[path]}>${inside}<//>
    <span class="group">
      ${button("↑", "Move up", index > 0, index - 1)}${button("↓", "Move down", index < stages.length - 1, index + 1)}${button("×", "Remove", stages.length > 1)}
    </span>
  </li>`;
}

export function loadRecipe([file]) {
  const apply = ({ stages, options, weights, notices }) => {
    const { styles } = state.order, fits = weights.length === styles.length;
    edit({ stages, options: { ...state.order.options, ...options }, styles: fits ? styles.map((style, index) => ({ ...style, weight: weights[index] })) : styles });
    const unused = weights.length > 1 && !fits ? [`The recipe weighs ${weights.length} styles, so its weights are not used.`] : [];
    ui.errors.recipe = [...notices, ...unused].join(" ");
  };
  const read = () => request(`uploads/recipe?name=${encodeURIComponent(file.name)}`, "POST", file);
  later("recipe", read, apply, () => [state.order.stages, state.order.options]);
}

export function Cascade() {
  const { stages } = state.order;
  return html`<h2>Cascade</h2>
    <ol id="stages">${stages.map(stageItem)}</ol>
    <div class="row">
      <select id="new-stage" aria-label="Stage to add" title=${catalogue.recipes[ui.newStage].description} value=${ui.newStage}
        onChange=${({ target }) => redraw({ newStage: target.value })}>
        ${Object.entries(catalogue.recipes).map(([name, { description }]) => html`<option title=${description}>${name}</option>`)}
      </select>
      <button id="add-stage" onClick=${() => edit({ stages: [...stages, ...stagesOf(ui.newStage)] })}>Add stage</button>
    </div>
    <ul id="advice">${checked().value?.advice.map((text) => html`<li>${text}</li>`)}</ul>
    <div class="row"><${FileButton} id="load-recipe" title="A TOML file, or a picture that cascade-style made" take=${loadRecipe}>Load a recipe<//></div>
    <${Fault} id="recipe-error" text=${ui.errors.recipe} />`;
}

// The list of stages, with controls made from the settings that the server describes.
import { $, catalogue, changed, element, state } from "./common.js";

const isTable = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const fold = (title, ...children) => element("details", {}, element("summary", {}, title), ...children);
const describe = (table) => catalogue.parts.method[table.method] ?? catalogue.parts.kind[table.kind];

function control(table, key, label = key.replaceAll("_", " ")) {
  const { help, choices, whole, min = "", max = "" } = describe(table).fields[key];
  const value = table[key];
  let input, read;
  if (choices.length) {
    const all = isTable(value) ? [value, ...choices] : choices;
    input = element("select", {}, ...all.map((c) => element("option", { selected: c === value }, isTable(c) ? c.title || c.method : c)));
    read = () => all[input.selectedIndex];
  } else if (typeof value === "boolean") {
    input = element("input", { type: "checkbox", checked: value });
    read = () => input.checked;
  } else if (typeof value === "number") {
    input = element("input", { type: "number", value, min, max, step: whole ? 1 : "any" });
    read = () => (input.value === "" ? "" : input.valueAsNumber);
  } else {
    input = element("input", { type: "text", value: value.join(", ") });
    read = () => input.value.split(/[\s,]+/).filter(Boolean).map((word) => (isNaN(word) ? word : Number(word)));
  }
  input.onchange = () => ((table[key] = read()), changed());
  return element("label", { className: "row", title: help }, label, input);
}

function lossControls(loss) {
  const choose = element("select", { ariaLabel: "Add a loss" }, ...["Add a loss…", ...Object.keys(catalogue.losses)].map((n) => element("option", {}, n)));
  const rows = element("div", {}, ...Object.entries(loss).map(([name, term]) => control(term, "weight", name)));
  const more = fold("Loss settings", ...Object.entries(loss).map(([name, term]) => fold(name, ...controls(term))));
  choose.onchange = () => {
    let name = choose.value;
    for (let number = 2; name in loss; number++) name = `${choose.value}-${number}`;
    loss[name] = structuredClone(catalogue.losses[choose.value]);
    rows.append(control(loss[name], "weight", name));
    more.append(fold(name, ...controls(loss[name])));
    choose.selectedIndex = 0;
    changed();
  };
  return [element("p", { className: "hint" }, "Loss weights"), rows, element("div", { className: "row" }, choose), more];
}

function controls(table) {
  const plain = [], nested = [];
  for (const [key, value] of Object.entries(table)) {
    if (["method", "kind", "title", "loss", "weight"].includes(key)) continue;
    if (key === "stages") nested.push(...value.map((stage) => fold(stage.title || stage.method, ...controls(stage))));
    else if (isTable(value)) nested.push(fold(`${key}: ${value.title || value.method || value.kind}`, ...controls(value)));
    if (key !== "stages" && (!isTable(value) || key === "init")) plain.push(control(table, key));
  }
  return table.loss ? [...lossControls(table.loss), fold("Optimiser", ...plain, ...nested)] : [...nested, ...plain];
}

function stageElement(stage, index) {
  const button = (symbol, action, enabled, to) => {
    const onclick = () => {
      state.stages.splice(index, 1);
      if (to !== undefined) state.stages.splice(to, 0, stage);
      drawCascade();
      changed();
      $(`#stages > li:nth-child(${Math.min((to ?? index) + 1, state.stages.length)}) summary`).focus();
    };
    return element("button", { className: "small", ariaLabel: `${action} ${stage.title}`, title: action, disabled: !enabled, onclick }, symbol);
  };
  const about = element("p", { className: "hint" }, catalogue.recipes[stage.title]?.description ?? "");
  const buttons = [
    button("↑", "Move up", index > 0, index - 1),
    button("↓", "Move down", index < state.stages.length - 1, index + 1),
    button("×", "Remove", state.stages.length > 1),
  ];
  return element("li", {}, fold(`${index + 1}. ${stage.title}`, about, ...controls(stage)), element("span", { className: "group" }, ...buttons));
}

export function drawCascade() {
  $("#stages").replaceChildren(...state.stages.map(stageElement));
}

export function setStages(...names) {
  state.stages = names.map((name) => structuredClone(catalogue.recipes[name].table));
  drawCascade();
  changed();
}

$("#new-stage").append(...Object.values(catalogue.recipes).map(({ name, description }) => element("option", { title: description, selected: name === "fast" }, name)));
$("#add-stage").onclick = () => {
  state.stages.push(structuredClone(catalogue.recipes[$("#new-stage").value].table));
  drawCascade();
  changed();
};

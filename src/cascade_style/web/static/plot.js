// A stage's loss terms, step by step.
import { html } from "./view.js";

const INKS = ["#f0c15b", "#7fa3f5", "#ef8a6b", "#79cfa6", "#c79bf2", "#e9e4d8", "#6ccbe0", "#f28fb8"];
const DECADES = 5;

export function Plot({ losses }) {
  const curves = Object.entries(losses).filter(([, points]) => points.length), all = curves.flatMap(([, points]) => points);
  if (!curves.length) return null;
  const steps = Math.max(...all.map(([step]) => step)), heights = all.map(([, value]) => Math.log10(value));
  const high = Math.max(...heights), low = Math.max(high - DECADES, Math.min(high - 1, ...heights));
  const place = ([step, value]) => [4 + (230 * step) / steps, 4 + 118 * Math.min(1, (high - Math.log10(value)) / (high - low))];
  const pen = (index) => ({ stroke: INKS[index % INKS.length], "stroke-dasharray": index < INKS.length ? null : "4 2" });
  return html`<svg viewBox="0 0 240 140" role="img" aria-label="Loss curves">
      <path d="M3 2V124H236" fill="none" stroke="#555a64" /><text x="4" y="137" fill="#a3a7af">loss terms over ${steps} steps, log scale</text>
      ${curves.map(([, points], index) => html`<polyline points=${points.map(place).join(" ")} fill="none" stroke-width="1.3" ...${pen(index)} />`)}
    </svg>
    <ul class="legend">${curves.map(([name], index) => html`<li><svg viewBox="0 0 14 2" aria-hidden="true"><path d="M0 1H14" stroke-width="2" ...${pen(index)} /></svg>${name}</li>`)}</ul>`;
}

// The viewer, a finished run's details, and the earlier results.
import { $, element, pictureUrl } from "./common.js";

const DOWNLOADS = { "result.png": "Download picture", "recipe.toml": "Recipe", "look.cube": "LUT" };
const INKS = ["#f0c15b", "#7fa3f5", "#ef8a6b", "#79cfa6", "#c79bf2", "#e9e4d8", "#6ccbe0", "#f28fb8"];
export const fileUrl = (job, name) => `api/jobs/${job.id}/files/${name}`;
let content, latest = 0;

// Swap pictures only once the new one has loaded, so that the viewer never blinks.
export async function view(url, caption, contentId) {
  const turn = ++latest;
  const picture = element("img", { src: url });
  if (!(await picture.decode().then(() => true, () => false)) || turn !== latest) return;
  $("#after").src = url;
  $("#showing").textContent = caption;
  $("#frame").style.setProperty("--ratio", picture.naturalWidth / picture.naturalHeight);
  content = contentId;
  showBefore();
}

function showBefore() {
  const url = $("#against").value || pictureUrl(content, $("#zoom").value > 1 ? 4096 : 1280);
  if ($("#before").getAttribute("src") !== url) $("#before").src = url;
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function lossPlot(losses) {
  const curves = Object.entries(losses).filter(([, points]) => points.length);
  if (!curves.length) return "";
  const all = curves.flatMap(([, points]) => points);
  const [steps, high] = [Math.max(...all.map((p) => p[0])), Math.max(...all.map((p) => Math.log10(p[1])))];
  const low = Math.max(high - 5, Math.min(high - 1, ...all.map((p) => Math.log10(p[1]))));
  const place = ([step, value]) => [4 + (230 * step) / steps, 4 + 118 * Math.min(1, (high - Math.log10(value)) / (high - low))];
  const lines = curves.flatMap(([name, points], index) => [
    svg("polyline", { points: points.map(place).join(" "), fill: "none", stroke: INKS[index % INKS.length], "stroke-width": 1.3 }),
    svg("text", { x: 242, y: 12 + 13 * index, fill: INKS[index % INKS.length] }, name),
  ]);
  const axis = [svg("path", { d: "M3 2V124H236", fill: "none", stroke: "#555a64" }), svg("text", { x: 4, y: 137, fill: "#a3a7af" }, `loss terms over ${steps} steps, log scale`)];
  return svg("svg", { viewBox: "0 0 330 140", role: "img", "aria-label": "Loss curves" }, ...axis, ...lines);
}

export function drawDetails(job) {
  $("#details").hidden = !job;
  if (!job) return;
  const link = (name) => element("a", { href: fileUrl(job, name), download: name }, DOWNLOADS[name] ?? name.replace(".png", "").replaceAll("_", " ").replace(/^./, (c) => c.toUpperCase()));
  $("#downloads").replaceChildren(...["result.png", ...job.downloads.filter((name) => name !== "result.png")].map(link));
  $("#command code").textContent = job.command;
  $("#notices").replaceChildren(...job.notices.map((text) => element("li", {}, text)));
  $("#stage-results").replaceChildren(
    ...job.stages.map((stage, index) => {
      const caption = element("figcaption", {}, `${index + 1}. ${stage.name} · ${stage.reused ? "kept from an earlier run" : `${stage.seconds.toFixed(1)} s`}`);
      return element("figure", {}, caption, element("img", { src: fileUrl(job, `stage-${index}`), alt: `After ${stage.name}` }), lossPlot(stage.losses));
    }),
  );
}

let drawn;
export function drawHistory(jobs, chosen, choose) {
  const key = [chosen, ...jobs.map((job) => job.id)].join();
  if (key === drawn) return;
  drawn = key;
  const [focused, against] = [document.activeElement.id, $("#against").value];
  const title = (job, index) => `${index + 1}. ${job.label}`;
  $("#history").hidden = !jobs.length;
  $("#history > div").replaceChildren(
    ...jobs.map((job, index) => {
      const face = element("img", { src: fileUrl(job, job.stages.length ? `stage-${job.stages.length - 1}` : "result.png"), alt: "" });
      return element("button", { id: `job-${job.id}`, ariaPressed: job.id === chosen, onclick: () => choose(job) }, face, title(job, index));
    }),
  );
  const options = [["", "the content"], ...jobs.map((job, index) => [fileUrl(job, "result.png"), title(job, index)])];
  $("#against").replaceChildren(...options.map(([value, text]) => element("option", { value, selected: value === against }, text)));
  document.getElementById(focused)?.focus();
}

function split(percent) {
  $("#split").value = percent;
  $("#frame").style.setProperty("--split", `${$("#split").value}%`);
}

$("#split").oninput = () => split($("#split").value);
$("#against").onchange = () => (split(50), showBefore());
$("#frame").onpointerdown = $("#frame").onpointermove = (event) => {
  const box = $("#frame").getBoundingClientRect();
  if (event.buttons === 1) split((100 * (event.clientX - box.left)) / box.width);
};
$("#zoom").oninput = () => {
  const pane = $("#window");
  const centre = [(pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth, (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight];
  $("#frame").style.setProperty("--zoom", $("#zoom").value);
  pane.scrollTo(centre[0] * pane.scrollWidth - pane.clientWidth / 2, centre[1] * pane.scrollHeight - pane.clientHeight / 2);
  showBefore();
};
$("#command button").onclick = () => navigator.clipboard.writeText($("#command code").textContent);

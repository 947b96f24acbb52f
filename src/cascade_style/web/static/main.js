// The page, drawn whole from the state after every change.
import { Cascade } from "./cascade.js";
import { Gallery, Welcome } from "./gallery.js";
import { Kept } from "./kept.js";
import { Offer, Pictures, receive } from "./pictures.js";
import { Regions } from "./regions.js";
import { Details, History, RunBar } from "./results.js";
import { sendQuestions } from "./server.js";
import { Settings } from "./settings.js";
import { canUndo, follow, future, isReady, onChange, redo, redraw, show, shownRun, state, takesACube, ui, undo } from "./state.js";
import { Viewer } from "./viewer.js";
import { dropping, html, render } from "./view.js";

function Main() {
  const { photos, styles } = state.order;
  if (shownRun()) return html`<${Viewer} /><${Details} />`;
  if (!photos.length || state.view.showing === "examples") return html`<${Welcome} />`;
  return html`${styles.length > 0 && html`<${Viewer} />`}<${Gallery} />`;
}

const Page = () => html`<header>
    <h1><img src="icon.svg" alt="" /> cascade-style</h1>
    <button id="undo" aria-disabled=${!canUndo()} onClick=${undo}>Undo</button>
    <button id="redo" aria-disabled=${!future.length} onClick=${redo}>Redo</button>
    <button id="show-examples" aria-pressed=${state.view.showing === "examples"}
      onClick=${() => show({ showing: state.view.showing === "examples" ? null : "examples" })}>Examples</button>
    <button id="show-kept" onClick=${() => redraw({ dialog: "kept" })}>Kept</button>
  </header>
  <main><${Main} /></main>
  <aside id="controls">
    <section><${Pictures} /></section>
    <section><${Settings} /></section>
    ${!takesACube() && html`<section><${Cascade} /></section>`}
    <${RunBar} />
  </aside>
  <${History} />
  ${state.view.painting && isReady() && html`<${Regions} />`}${ui.offered && html`<${Offer} />`}${ui.dialog === "kept" && html`<${Kept} />`}`;

let subject;
onChange(() => {
  render(html`<${Page} />`, document.body);
  const before = subject;
  subject = String([state.view.showing, ...state.order.styles.map(({ id }) => id)]);
  if (subject !== before) document.querySelector("#viewer, #welcome")?.scrollIntoView({ block: "nearest" });
  sendQuestions(redraw);
});

const { onDragOver, onDrop } = dropping(receive);
// A thumbnail that could be dragged would arrive on a slot as a file.
Object.assign(document, { ondragover: onDragOver, ondrop: onDrop, ondragstart: (event) => event.target.tagName !== "IMG" });
document.addEventListener("paste", ({ clipboardData: { files } }) => files.length && receive([...files]));
document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  (event.shiftKey ? redo : undo)();
});
redraw();
follow();

// The first screen: examples, and then the photograph in each built-in style.
import { place, replaceAll, slotOf, upload } from "./pictures.js";
import { ask } from "./server.js";
import { catalogue, change, edit, kept, later, photoIndex, state, ui } from "./state.js";
import { Fault, FileButton, Thumbnail, dropping, html } from "./view.js";

const EXAMPLES = [["palace", "church", "Palace, as the church"], ["cat", "tanguy", "Cat, as Père Tanguy"], ["palace", "cafe", "Palace, as the night café"]];

function example([photo, style, text]) {
  const shelve = async (name) => upload(new File([await (await fetch(`examples/${name}.jpg`)).blob()], `${name}.jpg`));
  const work = () => Promise.all([photo, style].map(shelve)).finally(() => change("kept"));
  const apply = ([ours, theirs]) => edit({ photos: [slotOf(ours)], styles: [slotOf(theirs)] });
  return html`<button onClick=${() => later("photos", work, apply, () => [state.order.photos, state.order.styles])}>
    ${[photo, style].map((name) => html`<img src="examples/${name}.jpg" alt="" />`)}<span>${text}</span>
  </button>`;
}

export function Welcome() {
  const take = (files) => replaceAll("photos", files);
  return html`<section id="welcome" ...${dropping(take)}>
    <h2>Give one picture the style of another</h2>
    <${FileButton} id="choose" multiple take=${take}>${ui.busy.has("photos") ? "Adding…" : "Drop a photograph here, or choose one"}<//>
    <${Fault} text=${ui.errors.photos} />
    <p>Or start from an example. Nothing leaves this machine.</p>
    <div id="examples">${EXAMPLES.map(example)}</div>
  </section>`;
}

export function Gallery() {
  const { photos, styles, stages } = state.order, photo = photos[photoIndex()];
  const recipe = stages.every(({ title }) => catalogue.recipes[title]?.photographic) ? "look" : "fast";
  const tile = ([name, credit]) => {
    const { value, error } = ask("pictures", `preview?side=${catalogue.gallery_side}`, { photos: [{ id: photo.id }], styles: [{ id: name }], stages: [{ recipe }] });
    return html`<button key=${name} id="style-${name}" title=${credit} aria-pressed=${styles.some(({ id }) => id === name)}
      onClick=${() => place("styles", [kept.pictures[name]], 0, Infinity)}>
      ${value ? html`<img class="tried" src=${value} alt="" />` : html`<span class="tried" title=${error?.message}>${error ? "No preview" : "Coming…"}</span>`}
      <${Thumbnail} id=${name} /><span class="name">${name.replace("-", " ")}</span>
    </button>`;
  };
  return html`<section id="gallery" class=${styles.length ? "" : "wide"}>
    <h2>${styles.length ? "Built-in styles" : "Click a style, or add one of your own"}</h2>
    <div>${Object.entries(catalogue.styles).map(tile)}</div>
  </section>`;
}

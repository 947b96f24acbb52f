// The view library, and small parts that the whole page uses. Templates treat every value as text, never as markup.
import htm from "./vendor/htm-3.1.1.js";
import { h } from "./vendor/preact-11.3.0.js";

export { render } from "./vendor/preact-11.3.0.js";
export const html = htm.bind(h);

export const capital = (text) => text.replace(/^./, (letter) => letter.toUpperCase());
export const Fault = ({ text, id }) => text && html`<p class="error" role="alert" id=${id}>${text}</p>`;
export const Thumbnail = ({ id }) => html`<img key=${id} src="api/pictures/${id}/thumbnail" alt="" loading="lazy" />`;

export function Dialog({ id, title, close, children, ...rest }) {
  const open = (dialog) => void (dialog && !dialog.open && dialog.showModal());
  return html`<dialog id=${id} aria-labelledby="${id}-title" ref=${open} onClose=${close} ...${rest}>
    <h2 id="${id}-title">${title}</h2>${children}
  </dialog>`;
}

// Closing a dialog, unlike removing it, gives the focus back to what opened it.
export const closeDialog = (event) => event.target.closest("dialog").close();

export function FileButton({ take, multiple, children, ...rest }) {
  const chosen = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) take(files);
  };
  return html`<button onClick=${(event) => event.currentTarget.nextElementSibling.click()} ...${rest}>${children}</button>
    <input type="file" hidden multiple=${multiple} onChange=${chosen} />`;
}

export const dropping = (take) => ({
  onDragOver: (event) => event.preventDefault(),
  onDrop: (event) => {
    event.preventDefault();
    event.stopPropagation();
    if (event.dataTransfer.files.length) take([...event.dataTransfer.files]);
  },
});

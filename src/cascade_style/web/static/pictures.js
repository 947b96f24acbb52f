// The content and style slots: pick, drop, paste, or take an example.
import { $, attempt, changed, element, pictureUrl, request, state, upload } from "./common.js";

const EXAMPLES = [
  ["palace", "church", "Palace, as the church"],
  ["cat", "tanguy", "Cat, as Père Tanguy"],
  ["palace", "cafe", "Palace, as the night café"],
];
const MOST_STYLES = 8;

// Slot 0 is the content; the rest are styles. Several files fill one slot after another.
function fill(slot, files) {
  return attempt("#picture-error", async () => {
    try {
      for (const file of files) {
        const picture = await upload(file, file.name);
        if (slot === 0) state.content = picture;
        else state.styles[Math.min(slot - 1, state.styles.length, MOST_STYLES - 1)] = picture;
        if (slot && /\.cube$/i.test(picture.name)) state.options.size = ""; // A grade keeps the full size.
        slot += 1;
      }
    } finally {
      changed();
    }
  });
}

function slotElement(slot, picture, role) {
  const input = element("input", { type: "file", hidden: true, multiple: true, onchange: () => fill(slot, [...input.files]) });
  const face = picture ? element("img", { src: pictureUrl(picture.id, 320), alt: "" }) : `+ ${role}`;
  const pick = element("button", { className: "pick", id: `slot-${slot}`, onclick: () => input.click() }, face);
  pick.ariaLabel = picture ? `${role}: ${picture.name}. Choose another` : `Choose: ${role}`;
  const made = element("div", { className: slot > 1 && !picture ? "slot extra" : "slot" }, pick, input);
  if (picture) made.append(element("span", { className: "name", title: picture.name }, picture.name));
  if (picture && slot) {
    const remove = () => (state.styles.splice(slot - 1, 1), changed());
    made.append(element("button", { className: "small", ariaLabel: `Remove ${picture.name}`, onclick: remove }, "×"));
  }
  made.dataset.slot = slot;
  made.ondragover = () => made.classList.add("over");
  made.ondragleave = made.ondrop = () => made.classList.remove("over");
  return made;
}

let drawn;
export function drawPictures() {
  const key = JSON.stringify([state.content, state.styles]);
  if (key === drawn) return;
  drawn = key;
  const focused = document.activeElement.id;
  const styles = state.styles.map((style, index) => slotElement(index + 1, style, "Style"));
  if (styles.length < MOST_STYLES) styles.push(slotElement(styles.length + 1, null, styles.length ? "Another style" : "Style"));
  $("#slots").replaceChildren(slotElement(0, state.content, "Content"), ...styles);
  document.getElementById(focused)?.focus();
}

// A restarted server no longer has the pictures that this tab remembers.
export async function forgetLostPictures() {
  const known = (picture) => picture && request(`pictures/${picture.id}/about`).catch(() => null);
  state.content = await known(state.content);
  state.styles = (await Promise.all(state.styles.map(known))).filter(Boolean);
}

function take(event, files) {
  event.preventDefault();
  const aimed = event.target.closest?.(".slot")?.dataset.slot;
  fill(aimed ? Number(aimed) : state.content && files.length < 2 ? 1 : 0, files);
}

document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => take(event, [...event.dataTransfer.files]);
document.addEventListener("paste", (event) => event.clipboardData.files.length && take(event, [...event.clipboardData.files]));

$("#examples").append(
  ...EXAMPLES.map(([content, style, caption]) => {
    const names = [`${content}.jpg`, `${style}.jpg`];
    const load = async (name) => new File([await (await fetch(`examples/${name}`)).blob()], name);
    const pictures = names.map((name) => element("img", { src: `examples/${name}`, alt: "" }));
    return element("button", { onclick: async () => fill(0, await Promise.all(names.map(load))) }, ...pictures, element("span", {}, caption));
  }),
);

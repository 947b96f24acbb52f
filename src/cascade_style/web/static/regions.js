// Painting matching regions on the pictures.
import { $, attempt, catalogue, changed, element, pictureUrl, request, state, upload } from "./common.js";

const SIDE = 768;
let boards = [];
let undoStack = [];

function remember(touched) {
  undoStack = [...undoStack.slice(-29), touched.map((board) => [board, board.pen.getImageData(0, 0, board.canvas.width, board.canvas.height)])];
  $("#undo").disabled = false;
}

async function show(board, maskId) {
  const mask = await createImageBitmap(await request(`pictures/${maskId}?side=${SIDE}&lossless=true`));
  board.pen.globalCompositeOperation = "copy";
  board.pen.imageSmoothingEnabled = false;
  board.pen.drawImage(mask, 0, 0, board.canvas.width, board.canvas.height);
}

function makeBoard(picture) {
  const scale = SIDE / Math.max(picture.width, picture.height);
  const [width, height] = [picture.width, picture.height].map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = element("canvas", { width, height, tabIndex: 0, ariaLabel: `Regions of ${picture.name}` });
  const ring = element("i");
  const board = { picture, canvas, pen: canvas.getContext("2d", { willReadFrequently: true }) };
  let at = [width / 2, height / 2];

  function move(to, painting) {
    const [brush, colour] = [($("#brush-size").value / 100) * SIDE, $("#brushes :checked").value];
    if (painting) {
      const erasing = colour === "erase";
      Object.assign(board.pen, { lineWidth: brush, lineCap: "round", strokeStyle: erasing ? "black" : colour });
      board.pen.globalCompositeOperation = erasing ? "destination-out" : "source-over";
      board.pen.stroke(new Path2D(`M${at} L${to[0] + 0.01},${to[1]}`));
    }
    at = to;
    Object.assign(ring.style, { left: `${(100 * at[0]) / width}%`, top: `${(100 * at[1]) / height}%`, width: `${(100 * brush) / width}%` });
  }

  const place = (event) => [(event.offsetX * width) / canvas.clientWidth, (event.offsetY * height) / canvas.clientHeight];
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    remember([board]);
    move(place(event), false);
    move(at, true);
  };
  canvas.onpointermove = (event) => move(place(event), canvas.hasPointerCapture(event.pointerId));
  canvas.onfocus = () => move(at, false);
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-16, 0], ArrowRight: [16, 0], ArrowUp: [0, -16], ArrowDown: [0, 16], " ": [0, 0] }[event.key];
    if (!step) return;
    event.preventDefault();
    const painting = event.shiftKey || event.key === " ";
    if (painting && !event.repeat) remember([board]);
    move(at.map((value, axis) => Math.min(Math.max(value + step[axis], 0), [width, height][axis])), painting);
  };
  board.element = element("div", {}, element("img", { src: pictureUrl(picture.id), alt: "" }), canvas, ring);
  return board;
}

async function keep() {
  const used = boards.some(({ pen, canvas }) => pen.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean));
  const masks = {};
  for (const { picture, canvas } of used ? boards : []) {
    // What is left bare becomes one more region, in a colour that no brush has.
    const flat = new OffscreenCanvas(canvas.width, canvas.height);
    const pen = Object.assign(flat.getContext("2d"), { fillStyle: "#004080" });
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(canvas, 0, 0);
    const save = async (blob) => (await upload(blob, "mask.png")).id;
    masks[picture.id] = { flat: await save(await flat.convertToBlob()), layer: await new Promise((done) => canvas.toBlob(done)).then((blob) => save(blob).catch(() => null)) };
  }
  state.masks = masks;
  changed();
}

function undo() {
  for (const [board, pixels] of undoStack.pop() ?? []) board.pen.putImageData(pixels, 0, 0);
  $("#undo").disabled = !undoStack.length;
}

$("#brushes").append(
  ...[...catalogue.colours, "erase"].map((value, index) => {
    const input = element("input", { type: "radio", name: "brush", value, checked: !index, ariaLabel: value === "erase" ? "Erase" : `Region ${index + 1}` });
    const label = element("label", {}, input, value === "erase" ? "Erase" : "");
    label.style.background = value;
    return label;
  }),
);

$("#edit-regions").onclick = () =>
  attempt("#regions-error", async () => {
    boards = [state.content, ...state.styles].map(makeBoard);
    undoStack = [];
    undo();
    $("#canvases").replaceChildren(...boards.map((board) => board.element));
    $("#regions").showModal();
    for (const board of boards) if (state.masks[board.picture.id]?.layer) await show(board, state.masks[board.picture.id].layer);
  });
$("#find").onclick = async () => {
  Object.assign($("#find"), { disabled: true, textContent: "Finding…" });
  await attempt("#regions-error", async () => {
    const found = await request(`masks?content=${state.content.id}&style=${state.styles[0].id}`, "POST");
    remember(boards);
    await Promise.all(found.map((mask, index) => show(boards[index], mask.id)));
  });
  Object.assign($("#find"), { disabled: false, textContent: "Find automatically" });
};
$("#clear").onclick = () => {
  remember(boards);
  for (const { pen, canvas } of boards) pen.clearRect(0, 0, canvas.width, canvas.height);
};
$("#undo").onclick = undo;
$("#regions").onkeydown = (event) => (event.ctrlKey || event.metaKey) && event.key === "z" && undo();
$("#regions-done").onclick = () => $("#regions").close();
$("#regions").onclose = () => attempt("#run-error", keep);

// The one state, from which the whole page is drawn. It is replaced, never changed, and its order is what Run sends.
import { forget, request } from "./server.js";

export const catalogue = await request("catalogue");
export const LOOKS = { art: "Painting", fast: "Quick painting", semantic: "Matched regions", look: "Colour grade", photo: "Photograph" };
const UNSAVED = `unsaved-${catalogue.folder}`, MOST_UNDONE = 200, MOST_ASIDE = 24, PAUSE = 1500;

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const stagesOf = (name) => [catalogue.recipes[name].table];
export const lookOf = (stages) => Object.keys(LOOKS).find((name) => same(stages, stagesOf(name)));
export const usualOptions = Object.fromEntries(Object.entries(catalogue.options).map(([name, { usual }]) => [name, usual]));

const blank = {
  stamp: 0,
  order: { photos: [], styles: [], stages: stagesOf("art"), options: usualOptions, one_look: true },
  view: { showing: null, photo: 0, against: null, painting: null },
  own: null,
  aside: [],
};
const stored = (await request("state")) ?? blank, unsaved = JSON.parse(localStorage.getItem(UNSAVED));

export let state = unsaved?.stamp > stored.stamp ? unsaved : stored;
// What the server holds: pictures and runs.
export let kept = await request("kept");
// What is worth neither keeping nor undoing.
export const ui = {
  errors: {}, busy: new Map(), open: new Set(), explaining: false, split: 0, zoom: 1, dialog: null, offered: null, newStage: "fast",
  brush: Object.keys(catalogue.brushes)[0], brushWidth: 64, stroke: null, cursor: null, down: "", unsaved: "",
};
export const past = [], future = [];

let draw = () => {}, queued = false;
export const onChange = (listener) => (draw = listener);
export function redraw(changes) {
  Object.assign(ui, changes);
  if (!queued) queueMicrotask(() => ((queued = false), draw()));
  queued = true;
}

// Until the server has a change, the browser holds it, so that neither a reload nor a restart can come between.
let saving = false, saved = stored.stamp;
async function save() {
  if (saving) return;
  saving = true;
  try {
    while (saved < state.stamp) {
      const sent = state;
      await request("state", "PUT", sent);
      saved = sent.stamp;
    }
    localStorage.removeItem(UNSAVED);
    if (ui.unsaved) redraw({ unsaved: "" });
  } catch (error) {
    redraw({ unsaved: `Your last changes are not saved: ${error.message}` });
  }
  saving = false;
}

function commit(changes) {
  state = { ...state, ...changes, stamp: Math.max(Date.now(), state.stamp + 1) };
  redraw();
  save();
  localStorage.setItem(UNSAVED, JSON.stringify(state));
}

export const show = (changes) => commit({ view: { ...state.view, ...changes } });

export const slotsOf = ({ photos, styles }) => [...photos, ...styles];
export const forgetFailures = () => (forget(({ error }) => error), redraw());

let lastEdit = {};
function take(order) {
  const moved = !same(...[order, state.order].map(({ photos }) => photos.map(({ id }) => id)));
  const view = { ...state.view, showing: null, ...(moved && { photo: 0, against: null }) };
  const gone = slotsOf(state.order).filter(({ id }) => !slotsOf(order).some((slot) => slot.id === id));
  const aside = [...gone.filter(isPainted), ...state.aside.filter(({ id }) => !gone.some((slot) => slot.id === id))].slice(0, MOST_ASIDE);
  commit({ order, view, aside, own: lookOf(order.stages) ? state.own : order.stages });
  forgetFailures();
  [lastEdit, ui.errors] = [{}, {}];
}

// Quick edits of one `control`, such as typing or dragging, are undone together.
export function edit(changes, control) {
  const order = { ...state.order, ...changes };
  if (same(order, state.order)) return show({ showing: null });
  if (!control || control !== lastEdit.control || Date.now() - lastEdit.at > PAUSE) past.push(state.order);
  past.splice(0, past.length - MOST_UNDONE);
  future.length = 0;
  take(order);
  lastEdit = { control, at: Date.now() };
}

function replaced(tree, [key, ...rest], value) {
  const item = rest.length ? replaced(tree[key], rest, value) : value;
  return Array.isArray(tree) ? tree.with(key, item) : { ...tree, [key]: item };
}

export const editAt = (path, value, merging) => edit(replaced(state.order, path, value), merging && path.join());
const travel = (from, to) => (to.push(state.order), take(from.pop()));
// While regions are being painted, only what was done to those can be undone.
export const canUndo = () => past.length > 0 && !same(state.view.painting, state.order);
export const undo = () => canUndo() && travel(past, future), redo = () => future.length && !state.view.painting && travel(future, past);

export function startAfresh() {
  past.length = future.length = 0;
  commit({ ...blank });
}

// Do something slow. Its answer is applied only if what it `watches` is unchanged, and nothing newer has its `name`.
export async function later(name, work, apply, watches = () => null, otherwise = () => {}) {
  const turn = Symbol(), before = watches();
  const current = () => ui.busy.get(name) === turn && same(before, watches());
  ui.busy.set(name, turn);
  ui.errors[name] = "";
  redraw();
  try {
    const answer = await work();
    (current() ? apply : otherwise)(answer);
  } catch (error) {
    if (current()) ui.errors[name] = error.message;
  }
  if (ui.busy.get(name) === turn) ui.busy.delete(name);
  redraw();
}

export const isActive = (run) => ["waiting", "running"].includes(run.status);

// Send a request that answers with what the server holds.
export async function change(path, method, body) {
  const answer = await request(path, method, body);
  if (answer.tick > kept.tick) {
    const [before, now] = [kept, answer].map(({ pictures }) => Object.keys(pictures));
    if (!same(before, now)) forget(({ error }) => error || before.some((id) => !now.includes(id)));
    kept = answer;
    redraw();
  }
  return answer;
}

// Another tab's changes are taken over, and can be undone.
async function catchUp() {
  const theirs = await request("state");
  if (theirs.stamp <= state.stamp) return;
  if (!same(theirs.order, state.order)) past.push(state.order);
  [state, saved] = [theirs, theirs.stamp];
}

export async function follow() {
  for (let heard = 0; ; await new Promise((wake) => setTimeout(wake, 200))) {
    if (!kept.runs.some(isActive) && (document.hidden || Date.now() - heard < 1500)) continue;
    heard = Date.now();
    try {
      await change("kept");
      await (kept.stamp > state.stamp ? catchUp() : save());
      if (ui.down) forgetFailures();
      redraw({ down: "" });
    } catch (error) {
      redraw({ down: error.message });
    }
  }
}

export const isReady = ({ photos, styles } = state.order) => photos.length > 0 && styles.length > 0;
export const takesACube = () => state.order.styles.some(({ id }) => kept.pictures[id]?.kind === "cube");
export const shownRun = () => kept.runs.find(({ id }) => id === state.view.showing);
export const photoIndex = (photos = state.order.photos) => Math.max(0, Math.min(state.view.photo, photos.length - 1));
export const isPainted = ({ mask, strokes }) => Boolean(mask) || strokes.some(({ color }) => color !== catalogue.bare);

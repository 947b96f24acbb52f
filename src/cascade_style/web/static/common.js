// Building elements, talking to the server, and what a reload must find again.

export const $ = (selector) => document.querySelector(selector);

// Children are appended as nodes or text, so nothing here is ever read as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function request(path, method = "GET", body) {
  const json = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`api/${path}`, {
    method,
    body: json ? JSON.stringify(body) : body,
    headers: json ? { "Content-Type": "application/json" } : {},
  }).catch(() => {
    throw new Error("The studio does not answer. Is cascade-style serve still running?");
  });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? "Something went wrong in the studio.");
  return response.headers.get("Content-Type").startsWith("image/") ? response.blob() : response.json();
}

export function upload(blob, name) {
  if (blob.size > 200e6) throw new Error(`${name}: too large: the limit is 200 MB`);
  return request(`pictures?name=${encodeURIComponent(name)}`, "POST", blob);
}

// Run something, and show its failure at the place it belongs to.
export async function attempt(place, action) {
  $(place).textContent = "";
  try {
    return await action();
  } catch (error) {
    $(place).textContent = error.message;
  }
}

export const pictureUrl = (id, side = 1280) => `api/pictures/${id}?side=${side}`;
export const catalogue = await request("catalogue");

const stored = JSON.parse(sessionStorage.getItem("studio"));
export const state = stored ?? {
  content: null,
  styles: [],
  masks: {}, // A picture's id gives its mask's.
  stages: [structuredClone(catalogue.recipes.art.table)],
  options: { strength: 1, size: 512, keep_colors: false },
};

export function changed() {
  sessionStorage.setItem("studio", JSON.stringify(state));
  document.dispatchEvent(new Event("changed"));
}

export const recipe = () => (state.stages.length === 1 ? state.stages[0] : { stages: state.stages });
export const painted = () => [state.content, ...state.styles].some((picture) => state.masks[picture?.id]);

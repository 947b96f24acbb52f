// Talking to the server. An answer is filed under its question, so a late one is never shown for a newer question.

const MOST_ANSWERS = 300;
const DOWN = "The studio does not answer. If it was started again, open the new address that it printed.";

export async function request(path, method = "GET", body) {
  const json = body !== undefined && !(body instanceof Blob);
  const sent = { method, body: json ? JSON.stringify(body) : body, headers: json ? { "Content-Type": "application/json" } : {} };
  const response = await fetch(`api/${path}`, sent).catch(() => null);
  if (!response || response.status === 403) throw new Error(DOWN);
  if (response.ok) return response.headers.get("Content-Type").startsWith("image/") ? response.blob() : response.json();
  const { problems } = await response.json().catch(() => ({ problems: [{ at: [], error: "something went wrong in the studio" }] }));
  throw Object.assign(new Error(problems[0].error), { problems });
}

const answers = new Map(), busyLanes = new Set();
let wanted = [];

// Return {value} or {error}, or {} while there is no answer yet. A picture's value is its address, and it has a type.
export function ask(lane, path, body) {
  const key = JSON.stringify([path, body]), answer = answers.get(key);
  if (!answer) wanted.push({ lane, key, path, body });
  else if (answers.delete(key)) answers.set(key, answer);
  return answer ?? {};
}

function drop(key) {
  URL.revokeObjectURL(answers.get(key).value);
  answers.delete(key);
}

export function forget(which) {
  for (const [key, answer] of answers) if (which(answer)) drop(key);
}

// Each lane sends one question at a time: the first that the last drawing asked. So none that is out of date is sent.
export function sendQuestions(then) {
  for (const { lane, key, path, body } of wanted) {
    if (busyLanes.has(lane)) continue;
    busyLanes.add(lane);
    request(path, body ? "POST" : "GET", body)
      .then((value) => (value instanceof Blob ? { value: URL.createObjectURL(value), type: value.type } : { value }), (error) => ({ error }))
      .then((answer) => {
        answers.set(key, answer);
        if (answers.size > MOST_ANSWERS) drop(answers.keys().next().value);
        busyLanes.delete(lane);
        then();
      });
  }
  wanted = [];
}

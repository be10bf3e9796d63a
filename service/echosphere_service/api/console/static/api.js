const KEY_ITEM = "echosphere-key";
const READ_TIMEOUT_MS = 30_000;

export const hasKey = () => sessionStorage.getItem(KEY_ITEM) !== null;

export const useKey = (key) => sessionStorage.setItem(KEY_ITEM, key);

export const modelPath = (name, tail = "") => `v1/models/${encodeURIComponent(name)}${tail}`;

/** A GET, or with a body a POST. An error has the service's words, and `status` if it answered. */
export async function call(path, body) {
  const request = body
    ? { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }
    : { signal: AbortSignal.timeout(READ_TIMEOUT_MS), cache: "no-store", headers: {} };
  if (hasKey()) {
    // A header holds bytes, one to a character.
    const bytes = new TextEncoder().encode(sessionStorage.getItem(KEY_ITEM));
    request.headers.Authorization = `Bearer ${String.fromCharCode(...bytes)}`;
  }
  let response, answer;
  try {
    response = await fetch(path, request);
    answer = await response.json();
  } catch {
    throw new Error("the service does not answer");
  }
  if (!response.ok) throw Object.assign(new Error(answer.cause), { status: response.status });
  return answer;
}

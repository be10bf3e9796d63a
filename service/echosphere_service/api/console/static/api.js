// Calls to the service. Paths are relative, so that the page works under a proxy's prefix.

const KEY_ITEM = "echosphere-key";
const TIMEOUT_MS = 30_000;
const RESEND_AFTER_MS = [500, 2000];

export const hasKey = () => sessionStorage.getItem(KEY_ITEM) !== null;

export const useKey = (key) => sessionStorage.setItem(KEY_ITEM, key);

export const forgetKey = () => sessionStorage.removeItem(KEY_ITEM);

export const modelPath = (name, tail = "") => `v1/models/${encodeURIComponent(name)}${tail}`;

/** A GET, unless it has a body. If the service answered, an error has its `status` and `answer`. */
export async function call(path, body, { headers = {}, method = "POST" } = {}) {
  const request = { signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store", headers: { ...headers } };
  if (body) {
    Object.assign(request, { method, body: JSON.stringify(body) });
    request.headers["Content-Type"] = "application/json";
  }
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
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.cause ?? response.statusText), { status: response.status, answer });
}

/** Whether a write that failed so has certainly changed nothing. */
export const refused = (error) => error.status < 500 || error.answer?.error === "storage_full";

let unsettled = null;

/** A write that takes effect once. If its answer is lost, it is sent again under the same key. */
export async function change(path, body, method) {
  const wanted = JSON.stringify([path, body]);
  // The user's own retry keeps the key too.
  if (unsettled?.wanted !== wanted) {
    unsettled = { wanted, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  const headers = { "Idempotency-Key": unsettled.key };
  for (let sent = 0; ; sent++) {
    try {
      const answer = await call(path, body, { headers, method });
      unsettled = null;
      return answer;
    } catch (error) {
      if (refused(error) || sent === RESEND_AFTER_MS.length) throw error;
      await new Promise((resume) => setTimeout(resume, RESEND_AFTER_MS[sent]));
    }
  }
}

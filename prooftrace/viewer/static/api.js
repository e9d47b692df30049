// Fetches JSON from the server, which answers 202 with a progress message until it is done.

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

const NEVER = new Promise(() => {});

export async function get(path, parameters = {}, onWait = () => {}, isWanted = () => true) {
  for (let round = 0; isWanted(); round++) {
    const response = await fetch(`/api/${path}?${new URLSearchParams(parameters)}`).catch(
      () => null,
    );
    const body = await response?.json().catch(() => null);
    if (!isWanted()) break;
    if (!response)
      throw new Error("The viewer does not answer. Is prooftrace_viewer still running?");
    if (!response.ok || !body)
      throw new Error(body?.error ?? `The viewer says: ${response.statusText}.`);
    if (response.status !== 202) return body;
    onWait(body.doing);
    await sleep(Math.min(20 * round, 1000));
  }
  return NEVER;
}

/** A series of requests of which only the latest matters. An older one never resolves. */
export class Channel {
  #turn = 0;

  get(path, parameters, onWait) {
    const turn = ++this.#turn;
    return get(path, parameters, onWait, () => turn === this.#turn);
  }

  drop() {
    this.#turn++;
  }
}

/** Calls `work` at intervals for ever, but not while the page is hidden. */
export async function every(milliseconds, work) {
  for (;;) {
    await sleep(milliseconds);
    if (!document.hidden) await work();
  }
}

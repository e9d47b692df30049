// Asking the server. While it works it answers 202 with what it is doing, and is asked again.

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

const NEVER = new Promise(() => {});

export async function get(path, parameters = {}, onWait = () => {}, isWanted = () => true) {
  for (let round = 0; isWanted(); round++) {
    const response = await fetch(`/api/${path}?${new URLSearchParams(parameters)}`).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (!isWanted()) break;
    if (!response) throw new Error("The viewer does not answer. Is prooftrace_viewer still running?");
    if (!response.ok || !body) throw new Error(body?.error ?? `The viewer says: ${response.statusText}.`);
    if (response.status !== 202) return body;
    onWait(body.doing);
    await sleep(Math.min(20 * round, 1000));
  }
  return NEVER;
}

/** Requests of which only the last matters. One that is overtaken never returns. */
export class Channel {
  #turn = 0;

  get(path, parameters, onWait) {
    const turn = ++this.#turn;
    return get(path, parameters, onWait, () => turn === this.#turn);
  }

  /** Waits for something else on the same terms. */
  async after(promise) {
    const turn = ++this.#turn, result = await promise;
    return turn === this.#turn ? result : NEVER;
  }

  drop() {
    this.#turn++;
  }
}

/** Now and then, while the page can be seen. */
export async function every(milliseconds, work) {
  for (;;) {
    await sleep(milliseconds);
    if (!document.hidden) await work();
  }
}

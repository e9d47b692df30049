// A menu of weights or embeddings. A button offers a running job's newer ones; none is forced.

import { every, get } from "./api.js";
import { el, fill } from "./dom.js";

export class Picker {
  #held = new Map(); // by id: the version that is in use
  #chosen = null;
  #usual = null; // the first offer when the page was opened, whatever has appeared since
  offers = [];

  /** `path` lists the offers. `onNewer` is called once the newer ones have been accepted. */
  constructor(select, button, path, onNewer) {
    Object.assign(this, { select, button, path });
    button.addEventListener("click", () => {
      this.#held.delete(this.#chosen);
      select.focus();
      onNewer();
    });
  }

  async start() {
    await this.#refresh();
    this.#usual = this.offers[0].id;
    every(3000, () => this.#refresh().catch(() => {})); // The next real request reports a failure.
  }

  /** Selects the entry with this id and returns it, or null if there is none. */
  choose(id = this.#usual) {
    this.#chosen = this.select.value = id;
    if (!this.#held.has(id) && this.#newest()) this.#held.set(id, this.#newest());
    this.#showButton();
    return this.#held.get(id) ?? null;
  }

  #newest() {
    return this.offers.find((offer) => offer.id === this.#chosen);
  }

  async #refresh() {
    const ids = () => JSON.stringify(this.offers.map((offer) => offer.id));
    const before = ids();
    this.offers = (await get(this.path)).offers;
    if (ids() !== before) {
      fill(
        this.select,
        this.offers.map(({ id, label }) => el("option", { value: id }, label)),
      );
      this.select.value = this.#chosen;
    }
    this.#showButton();
  }

  #showButton() {
    const newest = this.#newest();
    const held = this.#held.get(this.#chosen);
    this.button.hidden = !newest || newest.version === held?.version;
    const plain = held ? "Load again" : "Load";
    this.button.textContent = newest?.step
      ? `Load step ${newest.step.toLocaleString("en")}`
      : plain;
  }
}

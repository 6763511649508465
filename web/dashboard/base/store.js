// What the server last said. A view reads what it needs each time that it is drawn; the store fetches
// what is new or outdated, and drops what no view reads any more.
import { ApiError, request } from "./api.js";
import { redraw } from "./dom.js";
import { address } from "./route.js";

const LEAST_REST_MS = 500;
const RETRY_MS = 3000;
// A live view keeps the server busy for at most a fifth of the time.
const REST_PER_WORK = 4;

const entries = new Map();

// One request at a time, so a dragged slider asks only for where it is when the last answer comes.
class Entry {
  data = null;
  error = null;
  #text = null;
  #answered = null;
  #outdated = false;
  #restUntil = 0;
  #flight = null;
  #timer = null;

  get loading() {
    return this.#answered !== this.wanted;
  }

  advance() {
    clearTimeout(this.#timer);
    if (this.#flight) return;
    const rest = this.#restUntil - performance.now();
    if (this.loading || (this.#outdated && rest <= 0)) this.#fetch(this.wanted);
    else if (this.#outdated) this.#timer = setTimeout(() => this.advance(), rest);
  }

  outdate(atOnce) {
    this.#outdated = true;
    if (atOnce) this.#restUntil = 0;
    this.advance();
  }

  drop() {
    clearTimeout(this.#timer);
    this.#flight?.abort();
  }

  async #fetch(path) {
    const began = performance.now();
    this.#outdated = false;
    this.#flight = new AbortController();
    const { signal } = this.#flight;
    try {
      const text = await (await request(path, { signal })).text();
      // An equal answer keeps its object, so that no chart is painted again.
      if (text !== this.#text) this.data = JSON.parse(text);
      this.#text = text;
      this.error = null;
    } catch (error) {
      if (signal.aborted) return;
      this.#fail(path, error instanceof ApiError ? error : new ApiError(0, error.message));
    }
    const rest = Math.max(LEAST_REST_MS, REST_PER_WORK * (performance.now() - began));
    this.#restUntil = performance.now() + (this.error ? RETRY_MS : rest);
    this.#answered = path;
    this.#flight = null;
    redraw();
  }

  #fail(path, error) {
    this.error = error;
    this.#outdated ||= error.passing;
    if (error.status === 401) entries.get("session")?.outdate();
    if (error.passing && path === this.#answered) return;
    this.data = null;
    this.#text = null;
  }
}

// Gives {data, error, loading}. While a slot's next answer loads, `data` is its last.
// `topic` names the events that outdate it; readings of one `slot` replace each other.
export function read(path, query, { topic, slot: key = address(path) } = {}) {
  if (!entries.has(key)) entries.set(key, new Entry());
  return Object.assign(entries.get(key), { wanted: address(path, query), topic, used: true });
}

export function whileReading(describe) {
  for (const entry of entries.values()) entry.used = false;
  const description = describe();
  for (const [key, entry] of entries) {
    if (entry.used) entry.advance();
    else {
      entry.drop();
      entries.delete(key);
    }
  }
  return description;
}

export const isLoading = () => [...entries.values()].some((entry) => entry.loading);
export const campaignTopic = (name) => `campaign ${name}`;

export function refreshTopics(topics) {
  for (const entry of entries.values()) if (topics.includes(entry.topic)) entry.outdate();
}

export function refreshAll({ atOnce = true } = {}) {
  for (const entry of entries.values()) entry.outdate(atOnce);
}

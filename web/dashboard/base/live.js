// The server's events, which say what to fetch again. EventSource could not carry the token.
import { call, request } from "./api.js";
import { redraw } from "./dom.js";
import { campaignTopic, refreshAll, refreshTopics } from "./store.js";

const SILENCE_MS = 15_000; // three of the server's keep-alives
const RETRY_MS = 2000;

// The state is connecting, live, lost (the server) or away (its database).
export const connection = { state: "connecting", message: "" };

let current = null;

function setState(state, message = "") {
  Object.assign(connection, { state, message });
  redraw();
}

function handle(block) {
  const lines = block.split("\n");
  const field = (name) =>
    lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
  const data = JSON.parse(field("data") ?? "null");
  if (field("event") === "status") {
    if (data.database === "up") refreshAll({ atOnce: connection.state !== "connecting" });
    setState(data.database === "up" ? "live" : "away", data.message);
  } else if (field("event") === "change") {
    refreshTopics([
      ...data.campaigns.map(campaignTopic),
      ...(data.campaigns.length ? ["campaigns"] : []),
      ...["workers", "releases"].filter((topic) => data[topic]),
    ]);
  }
}

async function follow(stream) {
  const { signal } = stream;
  let watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => stream.abort(), SILENCE_MS);
  };
  try {
    expectMore();
    if ((await call("session", { signal })).access === "none") {
      refreshAll();
      return "connecting";
    }
    const { body } = await request("events", { signal });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      expectMore();
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop();
      blocks.forEach(handle);
    }
    return "lost";
  } catch (error) {
    return error.status === 503 ? "away" : "lost";
  } finally {
    clearTimeout(watchdog);
  }
}

// Starts afresh. A hidden tab holds no stream, as a browser allows only six connections to a host.
export async function listen() {
  current?.abort();
  const stream = new AbortController();
  current = stream;
  if (document.hidden) return;
  const state = await follow(stream);
  if (current !== stream) return;
  setState(state);
  if (state !== "connecting") setTimeout(() => current === stream && listen(), RETRY_MS);
}

document.addEventListener("visibilitychange", listen);

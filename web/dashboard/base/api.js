// Requests to the HTTP API.
import { token } from "./token.js";

export class ApiError extends Error {
  // A status of 0 means that no answer came.
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get passing() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export async function request(path, { method = "GET", body, signal, bearer = token() } = {}) {
  const headers = {};
  if (bearer) headers.Authorization = `Bearer ${bearer}`;
  if (body) headers["Content-Type"] = "application/json";
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`api/v1/${path}`, options).catch(() => {
    throw new ApiError(0, "the server does not answer");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  const message = answer?.error?.message ?? `the server answered ${response.status}`;
  throw new ApiError(response.status, message);
}

export const call = async (path, options) => (await request(path, options)).json();

// Saves what a route gives, and returns the file's name. A plain link could not carry the token.
export async function download(path) {
  const response = await request(path);
  const link = document.createElement("a");
  const disposition = response.headers.get("Content-Disposition") ?? "";
  link.download = /filename="([^"]+)"/.exec(disposition)?.[1] ?? "download";
  const content = await response.blob().catch(() => {
    throw new ApiError(0, "the download broke off; the server's log says why");
  });
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return link.download;
}

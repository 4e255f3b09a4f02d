// Failures, put into words for the client and the model.

import { RequestError } from "@agentclientprotocol/sdk";

/**
 * `fetch` keeps the reason in `cause`.
 *
 * @param {unknown} error
 * @returns {string}
 */
export function explain(error) {
  if (!(error instanceof Error)) return String(error);
  return error.cause ? `${error.message}: ${explain(error.cause)}` : error.message;
}

/**
 * The JSON-RPC error for a failure, with the cause in its message.
 *
 * @param {unknown} error
 * @param {object} [data]
 */
export function withCause(error, data) {
  return error instanceof RequestError ? error : RequestError.internalError(data, explain(error));
}

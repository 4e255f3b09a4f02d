// The ACP client, as one session sees it.

import { addAbortListener } from "node:events";

/** @import * as acp from "@agentclientprotocol/sdk" */

export class Client {
  #connection;
  #sessionId;
  #takesNotices;
  /** Whether the client can show the user a form. */
  takesForms;

  /**
   * @param {acp.AgentContext} connection
   * @param {string} sessionId
   * @param {acp.ClientCapabilities} capabilities
   */
  constructor(connection, sessionId, capabilities) {
    this.#connection = connection;
    this.#sessionId = sessionId;
    this.#takesNotices = Boolean(capabilities.session?.notices);
    this.takesForms = Boolean(capabilities.elicitation?.form);
  }

  /**
   * The connection keeps messages in order, so nobody needs to wait for an update.
   *
   * @param {acp.SessionUpdate} update
   */
  update(update) {
    // Sending fails only once the connection has closed, which ends the process.
    this.#connection.notify("session/update", { sessionId: this.#sessionId, update }).catch(() => {});
  }

  /**
   * @param {"user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk"} sessionUpdate
   * @param {string} text
   */
  text(sessionUpdate, text) {
    this.update({ sessionUpdate, content: { type: "text", text } });
  }

  /**
   * Tells the user something that is no part of the assistant's answer.
   *
   * @param {"info" | "warning"} severity
   * @param {string} title
   * @param {string} [description]
   */
  notice(severity, title, description) {
    const notice = { severity, title, description };
    if (this.#takesNotices) this.update({ sessionUpdate: "notice", ...notice });
    else this.update({ sessionUpdate: "session_info_update", _meta: { notice } });
  }

  /**
   * @param {acp.ToolCallUpdate} toolCall
   * @param {acp.PermissionOption[]} options
   * @param {AbortSignal} [signal]
   * @returns {Promise<string | undefined>} The id of the option that the user selected.
   */
  async askPermission(toolCall, options, signal) {
    const params = { sessionId: this.#sessionId, toolCall, options };
    const request = this.#connection.request("session/request_permission", params, { cancellationSignal: signal });
    const { outcome } = /** @type {acp.RequestPermissionResponse} */ (await unlessAborted(request, signal));
    return outcome.outcome === "selected" ? outcome.optionId : undefined;
  }

  /**
   * @param {{ toolCallId: string, message: string, requestedSchema: acp.ElicitationSchema }} form
   * @param {AbortSignal} [signal]
   */
  showForm(form, signal) {
    /** @type {acp.CreateElicitationRequest} */
    const params = { sessionId: this.#sessionId, mode: "form", ...form };
    const request = this.#connection.request("elicitation/create", params, { cancellationSignal: signal });
    return unlessAborted(request, signal);
  }
}

/**
 * A cancelled turn must end even if the client never answers.
 *
 * @template Answer
 * @param {Promise<Answer>} request
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
function unlessAborted(request, signal) {
  if (!signal) return request;
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    request.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

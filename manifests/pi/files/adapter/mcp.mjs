// An MCP client for the streamable HTTP transport, for tools only.

import { randomUUID } from "node:crypto";

/** @import { McpServer } from "@agentclientprotocol/sdk" */

/**
 * @typedef {{ name: string, description?: string, inputSchema?: object }} Tool
 * @typedef {{ type: string, text?: string, data?: string, mimeType?: string }} Content
 * @typedef {{ content?: Content[], structuredContent?: unknown, isError?: boolean }} ToolResult
 * @typedef {{ id?: unknown, method?: string, result?: unknown, error?: unknown }} Message
 */

const PROTOCOL_VERSION = "2025-06-18";
const MAX_ERROR_LENGTH = 4096;

class SessionExpired extends Error {}

export class McpClient {
  #url;
  #headers;

  /** @param {McpServer} server */
  constructor(server) {
    if (!("type" in server) || server.type !== "http") throw new Error("Pi takes only servers of the type http");
    this.#url = server.url;
    this.#headers = new Headers(server.headers.map(({ name, value }) => [name, value]));
    this.#headers.set("content-type", "application/json");
    this.#headers.set("accept", "application/json, text/event-stream");
  }

  /** @param {AbortSignal} signal */
  async listTools(signal) {
    const { capabilities } = await this.#initialize(signal);
    /** @type {Tool[]} */
    const tools = [];
    /** @type {{ cursor?: string } | undefined} */
    let next = capabilities?.tools && {};
    while (next) {
      const page = /** @type {{ tools: Tool[], nextCursor?: string }} */ (
        await this.#request("tools/list", next, signal)
      );
      tools.push(...page.tools);
      next = page.nextCursor ? { cursor: page.nextCursor } : undefined;
    }
    return tools;
  }

  /**
   * @param {string} name
   * @param {unknown} input
   * @param {AbortSignal} [signal]
   */
  async callTool(name, input, signal) {
    const call = () => this.#request("tools/call", { name, arguments: input }, signal);
    const result = await call().catch(async (error) => {
      // The server did not take the call, so it is safe to repeat.
      if (!(error instanceof SessionExpired)) throw error;
      await this.#initialize(signal);
      return call();
    });
    return /** @type {ToolResult} */ (result);
  }

  /** @param {AbortSignal} [signal] */
  async #initialize(signal) {
    this.#headers.delete("mcp-session-id");
    const offer = {
      protocolVersion: PROTOCOL_VERSION,
      capabilities: {},
      clientInfo: { name: "acpack-pi", version: "1" },
    };
    const agreed = /** @type {{ protocolVersion: string, capabilities?: { tools?: object } }} */ (
      await this.#request("initialize", offer, signal)
    );
    this.#headers.set("mcp-protocol-version", agreed.protocolVersion);
    await this.#tell({ method: "notifications/initialized" }, signal);
    return agreed;
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   */
  async #request(method, params, signal) {
    // Not a counter, and not the model's id: servers drop repeats, and both start again when a session resumes.
    const id = randomUUID();
    const cancel = () => this.#tell({ method: "notifications/cancelled", params: { requestId: id } }).catch(() => {});
    signal?.addEventListener("abort", cancel);
    try {
      for await (const message of messages(await this.#post({ id, method, params }, signal))) {
        if (message.method) await this.#answer(message, signal);
        else if (message.error) throw new Error(`MCP error ${JSON.stringify(message.error)}`);
        else if (message.id === id) return message.result;
      }
      throw new Error(`the server ended its reply to ${method} without a result`);
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /**
   * @param {Message} call
   * @param {AbortSignal} [signal]
   */
  async #answer({ id, method }, signal) {
    if (id === undefined) return;
    const outcome = method === "ping" ? { result: {} } : { error: { code: -32601, message: "Method not found" } };
    await this.#tell({ id, ...outcome }, signal);
  }

  /**
   * @param {object} message
   * @param {AbortSignal} [signal]
   */
  async #tell(message, signal) {
    await (await this.#post(message, signal)).body?.cancel();
  }

  /**
   * @param {object} message
   * @param {AbortSignal} [signal]
   */
  async #post(message, signal) {
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    // A redirect could carry the client's headers to another host.
    const response = await fetch(this.#url, {
      method: "POST",
      headers: this.#headers,
      body,
      signal,
      redirect: "error",
    });
    if (!response.ok) {
      const Failure = response.status === 404 && this.#headers.has("mcp-session-id") ? SessionExpired : Error;
      throw new Failure(`HTTP ${response.status} ${(await response.text()).slice(0, MAX_ERROR_LENGTH)}`);
    }
    const session = response.headers.get("mcp-session-id");
    if (session) this.#headers.set("mcp-session-id", session);
    return response;
  }
}

/**
 * The messages of a reply, which is one JSON value or a stream of server-sent events.
 *
 * @param {Response} response
 * @returns {AsyncGenerator<Message>}
 */
async function* messages(response) {
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    yield /** @type {Message} */ (await response.json());
    return;
  }
  let unfinished = "";
  let data = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) data += line.slice("data:".length);
      if (line.trim() === "" && data.trim() !== "") {
        yield JSON.parse(data);
        data = "";
      }
    }
  }
}

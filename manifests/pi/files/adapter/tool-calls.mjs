// Shows the client each of Pi's tool calls, under an id that no other call of the session has.

import { readFileSync, statSync } from "node:fs";

import { resolveToCwd } from "./paths.mjs";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { AgentToolResult, EditToolInput, WriteToolInput } from "@earendil-works/pi-coding-agent" */
/** @import { Client } from "./client.mjs" */

/** A larger file is not read just to show what a write replaces. */
export const MAX_DIFF_BYTES = 1024 * 1024;

/** @type {Map<string, { verb: string, kind: acp.ToolKind }>} */
const FILE_TOOLS = new Map([
  ["read", { verb: "Read", kind: "read" }],
  ["write", { verb: "Write", kind: "edit" }],
  ["edit", { verb: "Edit", kind: "edit" }],
]);

/** Pi runs one call at a time, so each event belongs to the call that began last, whatever id the model gave it. */
export class ToolCalls {
  #client;
  #cwd;
  /** @type {Set<string>} */
  #ids = new Set();
  #currentId = "";
  #showsDiff = false;

  /**
   * @param {Client} client
   * @param {string} cwd
   */
  constructor(client, cwd) {
    this.#client = client;
    this.#cwd = cwd;
  }

  get currentId() {
    return this.#currentId;
  }

  /**
   * @param {string} modelId
   * @param {string} tool
   * @param {unknown} input What the model sent, which Pi has not checked yet.
   */
  begin(modelId, tool, input) {
    this.#currentId = modelId;
    while (this.#ids.has(this.#currentId)) this.#currentId += `_${this.#ids.size}`;
    this.#ids.add(this.#currentId);
    this.#showsDiff = false;
    this.#client.update({ sessionUpdate: "tool_call", ...this.#describe(tool, input) });
  }

  /**
   * Shows the change that the current call would make to a file, and returns the call for a permission request.
   *
   * @param {string} tool
   * @param {unknown} input What Pi has checked against the tool's schema.
   * @returns {acp.ToolCall}
   */
  preview(tool, input) {
    const content = diffs(tool, input, this.#cwd);
    this.#showsDiff = content.length > 0;
    if (this.#showsDiff) this.#update({ content });
    return { ...this.#describe(tool, input), content };
  }

  run() {
    this.#update({ status: "in_progress" });
  }

  /** @param {AgentToolResult<unknown>} output All output so far. */
  progress(output) {
    this.#update({ content: toContent(output) });
  }

  /**
   * @param {Pick<AgentToolResult<unknown>, "content">} result
   * @param {boolean} failed
   */
  end(result, failed) {
    const content = this.#showsDiff && !failed ? undefined : toContent(result);
    this.#update({ status: failed ? "failed" : "completed", content, rawOutput: result });
  }

  /** @param {Omit<acp.ToolCallUpdate, "toolCallId">} fields */
  #update(fields) {
    this.#client.update({ sessionUpdate: "tool_call_update", toolCallId: this.#currentId, ...fields });
  }

  /**
   * @param {string} tool
   * @param {unknown} input
   * @returns {acp.ToolCall}
   */
  #describe(tool, input) {
    const { command, path } = /** @type {{ command?: unknown, path?: unknown }} */ (input ?? {});
    const call = { toolCallId: this.#currentId, status: /** @type {const} */ ("pending"), rawInput: input };
    if (tool === "bash" && typeof command === "string") return { ...call, title: `Run ${command}`, kind: "execute" };
    const fileTool = FILE_TOOLS.get(tool);
    if (!fileTool || typeof path !== "string") return { ...call, title: `Use ${tool}`, kind: "other" };
    return { ...call, title: `${fileTool.verb} ${path}`, kind: fileTool.kind, locations: locate(path, this.#cwd) };
  }
}

/**
 * @param {string} path
 * @param {string} cwd
 */
function locate(path, cwd) {
  try {
    return [{ path: resolveToCwd(path, cwd) }];
  } catch {
    // The tool itself tells the model what is wrong with the path.
    return [];
  }
}

/**
 * @param {string} tool
 * @param {unknown} input
 * @param {string} cwd
 * @returns {acp.ToolCallContent[]}
 */
function diffs(tool, input, cwd) {
  if (tool === "edit") {
    const { path, edits } = /** @type {EditToolInput} */ (input);
    return edits.map(({ oldText, newText }) => ({ type: "diff", path: resolveToCwd(path, cwd), oldText, newText }));
  }
  if (tool !== "write") return [];
  const { path, content } = /** @type {WriteToolInput} */ (input);
  const file = resolveToCwd(path, cwd);
  const before = statSync(file, { throwIfNoEntry: false });
  if (before && (!before.isFile() || before.size > MAX_DIFF_BYTES)) return [];
  return [{ type: "diff", path: file, oldText: before ? readFileSync(file, "utf8") : null, newText: content }];
}

/**
 * @param {Pick<AgentToolResult<unknown>, "content">} result
 * @returns {acp.ToolCallContent[]}
 */
function toContent({ content }) {
  return content.map((block) => ({ type: "content", content: block }));
}

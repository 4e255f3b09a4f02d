// Asks the client before each tool call that could change something.

import { hash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";

import { destination, resolveToCwd } from "./paths.mjs";
import { MAX_DIFF_BYTES } from "./tool-calls.mjs";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { ExtensionAPI, ExtensionContext, ToolCallEvent } from "@earendil-works/pi-coding-agent" */
/** @import { Client } from "./client.mjs" */
/** @import { ToolCalls } from "./tool-calls.mjs" */

/** Any other tool of Pi's asks, so one that a later Pi adds does too. */
const READERS = ["read", "grep", "find", "ls"];

const ONCE = "yes";
const FOR_SESSION = "session";
/** @type {acp.PermissionOption[]} */
const OPTIONS = [
  { optionId: ONCE, name: "Allow once", kind: "allow_once" },
  { optionId: FOR_SESSION, name: "Allow this exact operation for the session", kind: "allow_always" },
  { optionId: "no", name: "Deny", kind: "reject_once" },
];

/**
 * @param {ExtensionAPI} pi
 * @param {Client} client
 * @param {ToolCalls} calls
 * @param {string[]} clientTools The tools that the client itself carries out.
 */
export function askBeforeChanges(pi, client, calls, clientTools) {
  const exempt = new Set([...READERS, ...clientTools]);
  /**
   * The digests of the operations that are allowed for the session. No file holds them, since Pi could write one.
   *
   * @type {Set<string>}
   */
  const granted = new Set();

  /**
   * @param {ToolCallEvent} call
   * @param {ExtensionContext} context
   * @returns {Promise<string | undefined>} Why the call must not run.
   */
  async function objection(call, { cwd, signal }) {
    if (exempt.has(call.toolName)) return undefined;
    const path = pathOf(call, cwd);
    const operation = digest(call, path);
    const replaced = replacedBy(call, path);
    const toolCall = { ...calls.preview(call.toolName, call.input), locations: [{ path }] };
    if (granted.has(operation)) return undefined;

    const answer = await client.askPermission(toolCall, OPTIONS, signal);
    if (answer !== ONCE && answer !== FOR_SESSION) return `The user did not allow this: ${toolCall.title}`;
    const pathNow = pathOf(call, cwd);
    if (pathNow !== path) return `The user allowed this for ${path}, but the path now leads to ${pathNow}`;
    if (replacedBy(call, path) !== replaced) {
      return `${path} changed while the user decided, so it was not written. Read it again, and keep that change.`;
    }
    if (answer === FOR_SESSION) granted.add(operation);
    return undefined;
  }

  // Pi also blocks the call if this throws.
  pi.on("tool_call", async (call, context) => {
    const reason = await objection(call, context);
    if (reason) return { block: true, reason };
    calls.run();
    return undefined;
  });
}

/**
 * The real path of the file that the call changes, or of the folder in which it runs.
 *
 * @param {ToolCallEvent} call
 * @param {string} cwd
 */
function pathOf({ toolName, input }, cwd) {
  const { path } = /** @type {{ path: string }} */ (input);
  const changesFile = toolName === "write" || toolName === "edit";
  return destination(changesFile ? resolveToCwd(path, cwd) : cwd);
}

/**
 * Identifies the content that the call would overwrite. An edit needs no such check, since it fails unless it finds
 * the text that it showed, and leaves the rest.
 *
 * @param {ToolCallEvent} call
 * @param {string} path
 */
function replacedBy({ toolName }, path) {
  if (toolName !== "write") return undefined;
  const status = statSync(path, { bigint: true, throwIfNoEntry: false });
  if (!status) return undefined;
  if (status.isFile() && status.size <= MAX_DIFF_BYTES) return hash("sha256", readFileSync(path));
  return `${status.ino} ${status.size} ${status.ctimeNs}`;
}

/**
 * @param {ToolCallEvent} call
 * @param {string} path
 */
function digest({ toolName, input }, path) {
  const members = Object.entries(input).sort(([left], [right]) => (left < right ? -1 : 1));
  return hash("sha256", JSON.stringify([toolName, path, members]));
}

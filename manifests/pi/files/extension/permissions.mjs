// Asks the ACP client before each tool call that could change something.

/** @import { ExtensionAPI, ToolCallEvent } from "@earendil-works/pi-coding-agent" */

/** Any other tool asks, so one that a later Pi adds does too. */
const READERS = new Set(["read", "grep", "find", "ls"]);

/**
 * @param {ExtensionAPI} pi
 * @param {Set<string>} bound The tools that the client itself provided.
 */
export function askBeforeChanges(pi, bound) {
  pi.on("tool_call", async (call, context) => {
    if (READERS.has(call.toolName) || bound.has(call.toolName)) return undefined;
    const { title, kind } = describe(call);
    // The patched pi-acp reads the message as fields of the request's `toolCall`.
    const fields = JSON.stringify({ toolCallId: call.toolCallId, kind, rawInput: call.input });
    const allowed = await context.ui.confirm(title, fields, { signal: context.signal });
    return allowed ? undefined : { block: true, reason: `The user did not allow this: ${title}` };
  });
}

/** @param {ToolCallEvent} call */
function describe({ toolName, input }) {
  const { command, path } = /** @type {{ command?: string, path?: string }} */ (input);
  switch (toolName) {
    case "bash":
      return { title: `Run ${command}`, kind: "execute" };
    case "write":
      return { title: `Write ${path}`, kind: "edit" };
    case "edit":
      return { title: `Edit ${path}`, kind: "edit" };
    default:
      return { title: `Use ${toolName}`, kind: "other" };
  }
}

// Starts Pi with this pack's extension, the assigned skills, and nothing from the workspace or the home.

import { closeSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { askBeforeChanges } from "./permissions.mjs";
import { registerMcpTools } from "./tools.mjs";

/** @import { ExtensionAPI, main } from "@earendil-works/pi-coding-agent" */
/** @import { Server } from "./mcp.mjs" */

const FLAGS = [
  ...["--offline", "--no-approve", "--no-extensions", "--no-skills", "--no-prompt-templates"],
  ...["--provider", "openrouter", "--model", "deepseek/deepseek-v4-flash-0731"],
];
/** pi-acp describes the session here: from the environment, shell commands would inherit its MCP servers' tokens. */
const SESSION_DESCRIPTOR = 3;

/**
 * @param {typeof main} runPi
 * @param {string[]} args What pi-acp passes.
 */
export function start(runPi, args) {
  /** @type {{ id?: string, servers: Server[] }} */
  const { id, servers } = JSON.parse(readFileSync(SESSION_DESCRIPTOR, "utf8"));
  closeSync(SESSION_DESCRIPTOR);
  const skills = (process.env.ACPACK_SKILLS ?? "").split(":").filter(Boolean);

  /** @param {ExtensionAPI} pi */
  async function extension(pi) {
    askBeforeChanges(pi, await registerMcpTools(pi, servers));
    // Last, so that it vouches for all of the above. Pi gives a new id to a loaded session that has had no turn yet.
    pi.on("session_start", (_event, context) => signalReady(id ?? context.sessionManager.getSessionId()));
  }
  return runPi([...FLAGS, ...skills.flatMap((folder) => ["--skill", folder]), ...args], {
    extensionFactories: [{ name: "acpack", factory: extension }],
  });
}

/** @param {string} session */
function signalReady(session) {
  const folder = process.env.ACPACK_SENTINELS;
  if (folder) writeFileSync(join(folder, session), "");
}

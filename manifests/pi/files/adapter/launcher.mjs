// What the launcher and its caller say through the environment.

import { writeFileSync } from "node:fs";
import { join } from "node:path";

export const skillFolders = (process.env.ACPACK_SKILLS ?? "").split(":").filter(Boolean);
export const chosenModel = process.env.PI_MODEL;

/**
 * Creates the sentinel, for which the gate holds back the session's prompts.
 *
 * @param {string} sessionId
 */
export function signalReady(sessionId) {
  const folder = process.env.ACPACK_SENTINELS;
  if (folder) writeFileSync(join(folder, sessionId), "");
}

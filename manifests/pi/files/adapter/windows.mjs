// One conversation that several launches have open, as two editor windows on a project can.
//
// Each entry names the one before it, and a load follows those names back from the last. So a launch must know the
// others' entries before it adds its own, and only one may run a turn at a time.

import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";

import { RequestError } from "@agentclientprotocol/sdk";

import { compareWithFile, ensureSaved, fileOf } from "./history.mjs";

/** @import { AgentSession, SessionManager } from "@earendil-works/pi-coding-agent" */

/** The library with which Pi locks its settings. */
const lockfile = createRequire(import.meta.resolve("@earendil-works/pi-coding-agent"))("proper-lockfile");

/** A lock that has not been renewed for this long is that of a launch that was killed. */
const STALE_MS = 10_000;
const WAIT_MS = STALE_MS + 2000;
const RETRY_MS = 100;

/**
 * Keeps other launches from running a turn in this conversation.
 *
 * @param {SessionManager} history
 * @param {() => boolean} isCancelled
 * @returns {Promise<(() => void) | undefined>} What releases the lock, unless the wait was cancelled.
 */
export async function lockConversation(history, isCancelled) {
  const file = fileOf(history);
  mkdirSync(dirname(file), { recursive: true });
  const deadline = performance.now() + WAIT_MS;
  while (!isCancelled()) {
    const release = tryLock(file);
    if (release) return release;
    if (performance.now() > deadline) {
      throw RequestError.invalidRequest(undefined, "another window is running a turn in this conversation");
    }
    await setTimeout(RETRY_MS);
  }
  return undefined;
}

/** @param {string} file */
function tryLock(file) {
  // The library would end the process over a lock that was lost, as one can be while the machine sleeps.
  let isHeld = true;
  const onCompromised = () => (isHeld = false);
  try {
    const release = lockfile.lockSync(file, { realpath: false, stale: STALE_MS, onCompromised });
    return () => {
      if (isHeld) release();
    };
  } catch (cause) {
    if (/** @type {NodeJS.ErrnoException} */ (cause).code === "ELOCKED") return undefined;
    throw new Error(`Pi cannot save the session in ${file}`, { cause });
  }
}

/**
 * Takes in what other launches have added to the conversation. No turn of this launch may be running.
 *
 * @param {AgentSession} pi
 * @returns {boolean} Whether they added a message.
 */
export function catchUp(pi) {
  const history = pi.sessionManager;
  const { fromOthers } = compareWithFile(history);
  if (fromOthers.length === 0) return false;
  ensureSaved(history);
  history.setSessionFile(fileOf(history));
  pi.agent.state.messages = history.buildSessionContext().messages;
  return fromOthers.some((entry) => entry.type === "message");
}

// Sessions as Pi stores them: a file of JSON lines for each, in the private home.

import { existsSync, globSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { RequestError } from "@agentclientprotocol/sdk";
import { getAgentDir, parseSessionEntries, SessionManager } from "@earendil-works/pi-coding-agent";

/** @import * as acp from "@agentclientprotocol/sdk" */

const MAX_TITLE_LENGTH = 80;

/**
 * Pi would write no file before the first answer, but a client may load the session earlier than that.
 *
 * @param {string} cwd
 */
export function createHistory(cwd) {
  const history = SessionManager.create(cwd);
  ensureSaved(history);
  return SessionManager.open(fileOf(history));
}

/**
 * @param {string} sessionId
 * @param {string} cwd
 */
export async function openHistory(sessionId, cwd) {
  const file = await findFile(sessionId);
  if (!file) throw RequestError.resourceNotFound(sessionId);
  return SessionManager.open(file, undefined, cwd);
}

/** @param {string} sessionId */
export async function deleteHistory(sessionId) {
  const file = await findFile(sessionId);
  if (file) rmSync(file);
}

/**
 * @param {acp.ListSessionsRequest} params
 * @returns {Promise<acp.ListSessionsResponse>}
 */
export async function listHistories({ cwd }) {
  const stored = await (cwd ? SessionManager.list(cwd) : SessionManager.listAll());
  const sessions = stored
    .filter((session) => session.messageCount > 0)
    .map((session) => ({
      sessionId: session.id,
      cwd: session.cwd,
      title: session.name ?? session.firstMessage.slice(0, MAX_TITLE_LENGTH),
      updatedAt: session.modified.toISOString(),
    }));
  return { sessions };
}

/**
 * Writes the file again if it lacks an entry, as it does after a full disk.
 * Each entry names the one before it, so a gap would hide all earlier ones from the next load.
 *
 * @param {SessionManager} history
 */
export function ensureSaved(history) {
  const file = fileOf(history);
  const { isWhole, fromOthers } = compareWithFile(history);
  if (isWhole) return;

  const entries = [history.getHeader(), ...history.getEntries(), ...fromOthers];
  const draft = `${file}.new`;
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(draft, entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
    renameSync(draft, file);
  } catch (cause) {
    rmSync(draft, { force: true });
    throw new Error(`Pi cannot save the session in ${file}`, { cause });
  }
}

/**
 * Whether the file has all that is in memory, and the entries that other launches have added to it.
 *
 * @param {SessionManager} history
 */
export function compareWithFile(history) {
  const file = fileOf(history);
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  const saved = parseSessionEntries(text).filter((entry) => entry.type !== "session");
  const savedIds = new Set(saved.map((entry) => entry.id));
  return {
    isWhole: text.endsWith("\n") && history.getEntries().every((entry) => savedIds.has(entry.id)),
    fromOthers: saved.filter((entry) => !history.getEntry(entry.id)),
  };
}

/**
 * A stored session can be known by two ids: the one in its file's name, and the one in its first line.
 *
 * @param {string} sessionId
 */
async function findFile(sessionId) {
  const folder = join(getAgentDir(), "sessions");
  const named = globSync("*/*.jsonl", { cwd: folder }).find((file) => file.endsWith(`_${sessionId}.jsonl`));
  if (named) return join(folder, named);
  const stored = await SessionManager.listAll();
  return stored.find((session) => session.id === sessionId)?.path;
}

/** @param {SessionManager} history */
export function fileOf(history) {
  // Only a session that Pi keeps in memory has no file.
  return /** @type {string} */ (history.getSessionFile());
}

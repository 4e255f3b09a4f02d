// Codex's configuration files. Launches that share a home share these too.

import { randomUUID } from "node:crypto";
import { lstatSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { parse, stringify } from "smol-toml";

/** @typedef {Record<string, any>} Table */

const FOLDER = join(homedir(), ".codex");
export const MAIN_FILE = join(FOLDER, "config.toml");
/** The terminal interface's settings are a layer of their own, so that its trust does not reach an ACP session. */
export const TERMINAL_LAYER = "acpack-terminal";
export const TERMINAL_FILE = join(FOLDER, `${TERMINAL_LAYER}.config.toml`);

/**
 * The settings in `file`. There are none if it is missing, is no ordinary file, or is not TOML.
 * @param {string} file
 * @returns {Table}
 */
export function readFile(file) {
  try {
    return lstatSync(file).isFile() ? parse(readFileSync(file, "utf8")) : {};
  } catch {
    return {};
  }
}

/**
 * Another launch may be reading the file, so it changes in one step.
 * @param {string} file
 * @param {Table} settings
 */
export function replaceFile(file, settings) {
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, stringify(settings));
  if (lstatSync(file, { throwIfNoEntry: false })?.isDirectory()) {
    rmSync(file, { recursive: true });
  }
  renameSync(draft, file);
}

// Codex's configuration files. Launches that share a home share these too.

import { randomUUID } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** @typedef {Record<string, string | boolean>} Table */

const FOLDER = join(homedir(), ".codex");

/** @param {string} name */
export function readFile(name) {
  return readFileSync(join(FOLDER, name), "utf8");
}

/**
 * Another launch may be reading the file, so it changes in one step.
 * @param {string} name
 * @param {string} text
 */
export function replaceFile(name, text) {
  const draft = join(FOLDER, `${name}.${randomUUID()}`);
  writeFileSync(draft, text);
  renameSync(draft, join(FOLDER, name));
}

/** @param {Table} table */
export function lines(table) {
  return Object.entries(table)
    .map(([key, value]) => `${key} = ${literal(value)}\n`)
    .join("");
}

/**
 * JSON writes these as TOML does, except that TOML allows no DEL in a string.
 * @param {string | boolean} value
 */
export function literal(value) {
  return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
}

// Codex's configuration file, which the launcher writes anew at each launch.

import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** @typedef {Record<string, string | boolean>} Table */

const FILE = join(homedir(), ".codex", "config.toml");

/** @param {Table} table */
export function addToTop(table) {
  writeFileSync(FILE, lines(table) + readFileSync(FILE, "utf8"));
}

/**
 * @param {string} parent
 * @param {string} name
 * @param {Table} table
 */
export function addTable(parent, name, table) {
  appendFileSync(FILE, `\n[${parent}.${literal(name)}]\n${lines(table)}`);
}

/** @param {Table} table */
function lines(table) {
  return Object.entries(table)
    .map(([key, value]) => `${key} = ${literal(value)}\n`)
    .join("");
}

/**
 * JSON writes these as TOML does, except that TOML allows no DEL in a string.
 * @param {string | boolean} value
 */
function literal(value) {
  return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
}

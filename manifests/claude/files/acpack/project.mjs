// What Claude takes from a project's `.claude` folder: the settings that only tighten, and the skills, commands and
// subagents. Claude itself can only load all of that folder or none of it.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** @typedef {Record<string, any>} Settings */

/** The lists that only forbid more as they grow. */
const LISTS = [["permissions", "deny"], ["permissions", "ask"], ["deniedMcpServers"]];

/** The start of a rule for files, up to the one slash that its path starts with. */
const FILE_RULE = /^(?:Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep|Cd)\(\/(?!\/)/;

/**
 * The switches that forbid something, each with the value at which it does.
 * @type {[string[], unknown][]}
 */
const SWITCHES = [
  [["disableAutoMode"], "disable"],
  [["permissions", "disableAutoMode"], "disable"],
  [["permissions", "disableBypassPermissionsMode"], "disable"],
  [["permissions", "blockReadsOutsideWorkingDirectories"], true],
  [["permissions", "blockWritesOutsideWorkingDirectories"], true],
];

/**
 * A copy of `settings`, with all that the project in `cwd` forbids, and under which its skills start no program.
 * @param {Settings | undefined} settings
 * @param {string} cwd
 */
export function tightened(settings, cwd) {
  const result = structuredClone(settings ?? {});
  // A project's skill can name hooks, and commands that run as soon as it is loaded.
  result.disableAllHooks = true;
  result.disableSkillShellExecution = true;
  for (const name of ["settings.json", "settings.local.json"]) {
    const project = readSettings(join(cwd, ".claude", name));
    for (const path of LISTS) {
      const entries = get(project, path);
      if (entries) {
        // A rule can make an exception to the rules before it, so the project's go first.
        const anchored = [entries].flat().map((entry) => anchor(entry, cwd));
        set(result, path, anchored.concat(get(result, path) ?? []));
      }
    }
    for (const [path, value] of SWITCHES) {
      if (get(project, path) === value) {
        set(result, path, value);
      }
    }
  }
  return result;
}

/**
 * Makes a plugin of the skills, commands and subagents of the project in `cwd`, and returns its folder. Claude ignores
 * the hooks, MCP servers and permission mode of a subagent that comes from a plugin.
 * @param {string} cwd
 */
export function projectPlugin(cwd) {
  const plugin = mkdtempSync(join(tmpdir(), "project-"));
  mkdirSync(join(plugin, ".claude-plugin"));
  writeFileSync(join(plugin, ".claude-plugin", "plugin.json"), JSON.stringify({ name: "project" }));
  for (const name of ["agents", "commands", "skills"]) {
    const folder = join(cwd, ".claude", name);
    if (existsSync(folder)) {
      symlinkSync(folder, join(plugin, name));
    }
  }
  return plugin;
}

/**
 * Adds the project to the options with which the ACP adapter starts Claude.
 * @param {Settings} options
 */
export function addProject(options) {
  options.settings = tightened(options.settings, options.cwd);
  options.plugins = [...(options.plugins ?? []), { type: "local", path: projectPlugin(options.cwd) }];
  // Without the project's settings, Claude reads CLAUDE.md only from an added folder.
  options.additionalDirectories = [options.cwd, ...options.additionalDirectories];
}

/**
 * In a project's rule, a path with one leading slash starts at the project. Elsewhere, that takes its absolute path,
 * which is written with two slashes.
 * @param {unknown} rule
 * @param {string} cwd
 */
function anchor(rule, cwd) {
  if (typeof rule !== "string") {
    return rule;
  }
  // Claude has no escape for some of these characters. A wildcard matches them, and can only forbid more.
  const pattern = cwd.replace(/[\\*?[\]()]+/g, "*");
  return rule.replace(FILE_RULE, (start) => `${start}${pattern}/`);
}

/**
 * A file that cannot be read is an error, since it may hold rules that the user relies on.
 * @param {string} file
 * @returns {Settings}
 */
function readSettings(file) {
  if (!existsSync(file)) {
    return {};
  }
  try {
    return JSON.parse(readFileSync(file, "utf8").trim() || "{}");
  } catch (cause) {
    throw new Error(`cannot read the permission rules in ${file}: ${cause}`, { cause });
  }
}

/**
 * @param {Settings} settings
 * @param {string[]} path
 * @returns {unknown}
 */
function get(settings, path) {
  return path.reduce((holder, key) => holder?.[key], settings);
}

/**
 * @param {Settings} settings
 * @param {string[]} path
 * @param {unknown} value
 */
function set(settings, [key, ...rest], value) {
  if (rest.length === 0) {
    settings[key] = value;
  } else {
    settings[key] ??= {};
    set(settings[key], rest, value);
  }
}

// What Claude takes from a project's `.claude` folder: the settings that only tighten, and the skills, commands and
// subagents. Claude itself can only load all of that folder or none of it.

import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { RequestError } from "@agentclientprotocol/sdk";

/** @typedef {Record<string, any>} Settings */

const INTERNAL_ERROR = -32603;

/** The lists that only forbid more as they grow. */
const LISTS = [["permissions", "deny"], ["permissions", "ask"], ["deniedMcpServers"]];

/** A rule for files, with its tool and its path. */
const FILE_RULE = /^(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep|Cd)\((.+)\)$/s;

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
 * A copy of `settings`, with all that the project around `cwd` forbids, and under which its skills start no program.
 * @param {Settings | undefined} settings
 * @param {string} cwd
 */
export function tightened(settings, cwd) {
  const result = structuredClone(settings ?? {});
  // A project's skill can name hooks, and commands that run as soon as it is loaded.
  result.disableAllHooks = true;
  result.disableSkillShellExecution = true;
  for (const folder of foldersAbove(cwd)) {
    tighten(result, folder, (rule) => anchorFromAbove(rule, folder));
  }
  tighten(result, cwd, (rule) => [anchor(rule, cwd)]);
  return result;
}

/**
 * The folders above `cwd` whose rules hold in it, from the top of the repository down. Outside a repository, they are
 * all that the sandbox shows.
 * @param {string} cwd
 */
function foldersAbove(cwd) {
  const folders = [];
  let folder = realpathSync(cwd);
  // In a submodule `.git` is a file, and the repository around it counts too.
  while (!existsSync(join(folder, ".git", "HEAD")) && folder !== dirname(folder)) {
    folder = dirname(folder);
    if (isInSandbox(join(folder, ".claude"))) {
      folders.unshift(folder);
    }
  }
  return folders;
}

/**
 * Landlock shows that a folder outside the sandbox exists, such as the user's own `~/.claude`, but not what it holds.
 * @param {string} folder
 */
function isInSandbox(folder) {
  try {
    readdirSync(folder);
    return true;
  } catch {
    return false;
  }
}

/**
 * Adds to `result` what the settings of `folder` forbid.
 * @param {Settings} result
 * @param {string} folder
 * @param {(rule: unknown) => unknown[]} rewrite
 */
function tighten(result, folder, rewrite) {
  for (const name of ["settings.json", "settings.local.json"]) {
    const project = readSettings(join(folder, ".claude", name));
    for (const path of LISTS) {
      const entries = get(project, path);
      if (entries) {
        // A rule can make an exception to the rules before it, so the project's go first.
        const anchored = [entries].flat().flatMap(rewrite);
        set(result, path, anchored.concat(get(result, path) ?? []));
      }
    }
    for (const [path, value] of SWITCHES) {
      if (get(project, path) === value) {
        set(result, path, value);
      }
    }
  }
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
 * @param {string} folder
 */
function anchor(rule, folder) {
  const [, tool, path] = FILE_RULE.exec(String(rule)) ?? [];
  if (!path?.startsWith("/") || path.startsWith("//")) {
    return rule;
  }
  return absoluteRule(tool, folder, path);
}

/**
 * Claude starts a relative path at the session's folder, so a rule from above needs an anchor for that too.
 * @param {unknown} rule
 * @param {string} folder
 */
function anchorFromAbove(rule, folder) {
  const [, tool, path] = FILE_RULE.exec(String(rule)) ?? [];
  if (!path || /^(\/|~\/)/.test(path)) {
    return [anchor(rule, folder)];
  }
  // An exception cannot be anchored, and would lift the rules of the session's own folder.
  if (path.startsWith("!")) {
    return [];
  }
  const relative = path.replace(/^\.\//, "");
  // A single name matches at any depth.
  const isName = /^[^/]+(\/|\/\*\*)?$/.test(relative);
  return [absoluteRule(tool, folder, isName ? `**/${relative}` : relative)];
}

/**
 * @param {string} tool
 * @param {string} folder
 * @param {string} path
 */
function absoluteRule(tool, folder, path) {
  // Claude has no escape for some of these characters. A wildcard matches them, and can only forbid more.
  const pattern = folder.replace(/[\\*?[\]()]+/g, "*");
  return `${tool}(/${join(pattern, path)})`;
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
    // A client shows the message of this kind of error, and "Internal error" for any other.
    throw new RequestError(INTERNAL_ERROR, `cannot read the permission rules in ${file}: ${cause}`);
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

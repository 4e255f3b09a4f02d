// Starts Codex's terminal interface, which takes from the project just what an ACP session does.

import { existsSync, readFileSync } from "node:fs";

import { replaceFile, TERMINAL_FILE, TERMINAL_LAYER } from "./configuration.mjs";

// Without a verdict, Codex asks whether to trust the workspace, and a yes loads the hooks and MCP servers in `.codex`.
const trust_level = existsSync(".codex") ? "untrusted" : "trusted";
/** @type {import("./configuration.mjs").Table} */
const settings = { projects: { [process.cwd()]: { trust_level } } };
// That verdict hides AGENTS.md too.
if (trust_level === "untrusted" && existsSync("AGENTS.md")) {
  settings.developer_instructions = readFileSync("AGENTS.md", "utf8");
}
// start.mjs has copied the user's choices from this file into the main one.
replaceFile(TERMINAL_FILE, settings);

process.argv.splice(2, 0, `--profile=${TERMINAL_LAYER}`);
await import(new URL("../node_modules/@openai/codex/bin/codex.js", import.meta.url).href);

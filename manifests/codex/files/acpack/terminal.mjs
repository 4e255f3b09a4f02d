// Starts Codex's terminal interface, which takes from the project just what an ACP session does.

import { existsSync, readFileSync } from "node:fs";

import { lines, literal, replaceFile } from "./configuration.mjs";

/** These settings are a layer of their own, so that they do not reach an ACP session that shares the home. */
const LAYER = "acpack-terminal";

// Without a verdict, Codex asks whether to trust the workspace, and a yes loads the hooks and MCP servers in `.codex`.
const trust_level = existsSync(".codex") ? "untrusted" : "trusted";
let settings = "";
// That verdict hides AGENTS.md too.
if (trust_level === "untrusted" && existsSync("AGENTS.md")) {
  settings += lines({ developer_instructions: readFileSync("AGENTS.md", "utf8") });
}
settings += `[projects.${literal(process.cwd())}]\n${lines({ trust_level })}`;
replaceFile(`${LAYER}.config.toml`, settings);

process.argv.splice(2, 0, `--profile=${LAYER}`);
await import(new URL("../node_modules/@openai/codex/bin/codex.js", import.meta.url).href);

// Starts Codex's terminal interface, which takes from the project just what an ACP session does.

import { existsSync, readFileSync } from "node:fs";

import { addTable, addToTop } from "./configuration.mjs";

// Without a verdict, Codex asks whether to trust the workspace, and a yes loads the hooks and MCP servers in `.codex`.
if (existsSync(".codex")) {
  addTable("projects", process.cwd(), { trust_level: "untrusted" });
  // That verdict hides AGENTS.md too.
  if (existsSync("AGENTS.md")) {
    addToTop({ developer_instructions: readFileSync("AGENTS.md", "utf8") });
  }
} else {
  addTable("projects", process.cwd(), { trust_level: "trusted" });
}
await import(new URL("../node_modules/@openai/codex/bin/codex.js", import.meta.url).href);

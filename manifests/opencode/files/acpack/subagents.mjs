// A plugin that gives OpenCode the project's agents, which it hides together with the project's plugins and settings.
// An agent is only a prompt, a model and permissions, and starts no program.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const FRONT_MATTER = /^---\s*\n(.*?)\n---[^\n]*\n?(.*)$/s;
/** OpenCode has one permission for all of these tools. */
const EDITING_TOOLS = ["edit", "patch", "write"];

/**
 * The agent that a Markdown file defines, in the form of OpenCode's settings.
 * @param {string} file
 */
function readAgent(file) {
  const text = readFileSync(file, "utf8").trim();
  const [, header, prompt] = FRONT_MATTER.exec(text) ?? [text, "", text];
  const { tools, permission, ...agent } = Reflect.get(globalThis, "Bun").YAML.parse(header) ?? {};
  /** @type {Record<string, unknown>} */
  const rules = {};
  for (const [tool, isAllowed] of Object.entries(tools ?? {})) {
    rules[EDITING_TOOLS.includes(tool) ? "edit" : tool] = isAllowed ? "allow" : "deny";
  }
  Object.assign(rules, typeof permission === "string" ? { "*": permission } : permission);
  return { ...agent, prompt: prompt.trim(), permission: rules };
}

/** @param {{ directory: string }} project */
export default async function subagents({ directory }) {
  return {
    /** @param {{ agent: Record<string, unknown> }} settings */
    async config(settings) {
      const folders = [join(directory, ".opencode/agent"), join(directory, ".opencode/agents")];
      for (const folder of folders.filter(existsSync)) {
        const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
        for (const name of names.filter((name) => name.endsWith(".md"))) {
          const file = join(folder, name);
          try {
            settings.agent[name.slice(0, -".md".length)] = readAgent(file);
          } catch (cause) {
            console.error(`cannot load the agent in ${file}: ${cause}`);
          }
        }
      }
    },
  };
}

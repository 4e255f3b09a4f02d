// Gives Pi the tools of the MCP servers that the client bound for this session.

import { explain } from "./errors.mjs";
import { McpClient } from "./mcp.mjs";

/** @import { McpServer } from "@agentclientprotocol/sdk" */
/** @import { AgentToolResult, ToolDefinition } from "@earendil-works/pi-coding-agent" */
/** @import { Content, ToolResult } from "./mcp.mjs" */

/** What the model APIs accept in a tool's name. */
const MAX_NAME_LENGTH = 64;
const CONNECT_MILLISECONDS = 15_000;

/**
 * A server that cannot be used does not stop the session, and is named among the problems.
 *
 * @param {McpServer[]} servers
 */
export async function connectServers(servers) {
  /** @type {string[]} */
  const problems = [];
  const connections = servers.map(async (server) => {
    try {
      const client = new McpClient(server);
      const offered = await client.listTools(AbortSignal.timeout(CONNECT_MILLISECONDS));
      return offered.map((tool) => ({ server, client, tool }));
    } catch (error) {
      problems.push(`The MCP server "${server.name}" is not available: ${explain(error)}`);
      return [];
    }
  });
  /** @type {Set<string>} */
  const names = new Set();
  /** @type {ToolDefinition[]} */
  const tools = [];
  for (const { server, client, tool } of (await Promise.all(connections)).flat()) {
    tools.push({
      name: claimName(`mcp__${server.name}__${tool.name}`, names),
      label: `${server.name}: ${tool.name}`,
      description: tool.description ?? tool.name,
      parameters: tool.inputSchema ?? { type: "object" },
      async execute(_call, input, signal) {
        const result = await client.callTool(tool.name, input, signal).catch((error) => {
          throw new Error(explain(error));
        });
        return forPi(result);
      },
    });
  }
  return { tools, problems };
}

/**
 * @param {string} wanted
 * @param {Set<string>} taken
 */
function claimName(wanted, taken) {
  const plain = wanted.replace(/[^\w-]/g, "_");
  let name = plain.slice(0, MAX_NAME_LENGTH);
  for (let count = 2; taken.has(name); count += 1) {
    name = `${plain.slice(0, MAX_NAME_LENGTH - `_${count}`.length)}_${count}`;
  }
  taken.add(name);
  return name;
}

/**
 * Pi takes a thrown error as a failed call, and shows the model its message.
 *
 * @param {ToolResult} result
 * @returns {AgentToolResult<unknown>}
 */
function forPi({ content = [], structuredContent, isError }) {
  const blocks = content.map(toBlock);
  if (structuredContent !== undefined && (isError || blocks.length === 0)) {
    blocks.push({ type: "text", text: JSON.stringify(structuredContent) });
  }
  if (isError) {
    throw new Error(
      blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n") || "The tool failed",
    );
  }
  return { content: blocks, details: structuredContent };
}

/**
 * @param {Content} content
 * @returns {AgentToolResult<unknown>["content"][number]}
 */
function toBlock(content) {
  const { type, text, data, mimeType } = content;
  if (type === "image" && data && mimeType) return { type, data, mimeType };
  return { type: "text", text: text ?? JSON.stringify(content) };
}

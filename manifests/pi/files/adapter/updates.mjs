// Turns what Pi does, and what a stored session holds, into updates for the client.

/** @import { AgentSessionEvent, SessionEntry } from "@earendil-works/pi-coding-agent" */
/** @import { Client } from "./client.mjs" */
/** @import { ToolCalls } from "./tool-calls.mjs" */

/**
 * @param {AgentSessionEvent} event
 * @param {Client} client
 * @param {ToolCalls} calls
 */
export function forward(event, client, calls) {
  switch (event.type) {
    case "message_update": {
      const change = event.assistantMessageEvent;
      if (change.type === "text_delta") client.text("agent_message_chunk", change.delta);
      if (change.type === "thinking_delta") client.text("agent_thought_chunk", change.delta);
      break;
    }
    case "tool_execution_start":
      calls.begin(event.toolCallId, event.toolName, event.args);
      break;
    case "tool_execution_update":
      calls.progress(event.partialResult);
      break;
    case "tool_execution_end":
      calls.end(event.result, event.isError);
      break;
    case "auto_retry_start":
      client.notice("warning", `Retrying (attempt ${event.attempt} of ${event.maxAttempts})`, event.errorMessage);
      break;
    case "compaction_start":
      client.notice("info", "Compacting the conversation");
      break;
    case "compaction_end":
      if (event.result) client.notice("info", "Compacted the conversation");
      if (event.errorMessage) client.notice("warning", "Could not compact the conversation", event.errorMessage);
      break;
    case "session_info_changed":
      client.update({ sessionUpdate: "session_info_update", title: event.name });
      break;
  }
}

/**
 * Shows a stored conversation, including what compaction has since summarised.
 * The calls come in the order in which they ran, so each gets the id that it had then.
 *
 * @param {SessionEntry[]} entries
 * @param {Client} client
 * @param {ToolCalls} calls
 */
export function replay(entries, client, calls) {
  /** @type {{ arguments: unknown }[]} */
  let awaitingResult = [];
  for (const entry of entries) {
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "user") {
      if (typeof message.content === "string") client.text("user_message_chunk", message.content);
      else for (const content of message.content) client.update({ sessionUpdate: "user_message_chunk", content });
    } else if (message.role === "assistant") {
      for (const block of message.content) {
        if (block.type === "text") client.text("agent_message_chunk", block.text);
        if (block.type === "thinking") client.text("agent_thought_chunk", block.thinking);
      }
      awaitingResult = message.content.filter((block) => block.type === "toolCall");
    } else if (message.role === "toolResult") {
      calls.begin(message.toolCallId, message.toolName, awaitingResult.shift()?.arguments);
      calls.end({ content: message.content }, message.isError);
    }
  }
}

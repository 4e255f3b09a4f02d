// The slash commands that act on the session instead of going to the model.

import { join } from "node:path";

import { initTheme } from "@earendil-works/pi-coding-agent";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { AgentSession } from "@earendil-works/pi-coding-agent" */

/**
 * @typedef {object} Command
 * @property {string} name
 * @property {string} description
 * @property {string} [hint] What may follow the name.
 * @property {(pi: AgentSession, argument: string) => string | Promise<string>} run Returns the reply.
 */

/** @type {Command[]} */
const COMMANDS = [
  {
    name: "compact",
    description: "Replace the older part of the conversation with a summary",
    hint: "what the summary should keep",
    async run(pi, instructions) {
      try {
        const { tokensBefore, summary } = await pi.compact(instructions || undefined);
        return `Compacted a conversation of ${tokensBefore} tokens.\n\n${summary}`;
      } catch (error) {
        // Pi tells these cases from a failure only by their message.
        if (error instanceof Error && /^(Nothing to compact|Already compacted)/.test(error.message)) {
          return "There is nothing to compact yet.";
        }
        throw error;
      }
    },
  },
  {
    name: "autocompact",
    description: "Turn automatic compaction on or off",
    hint: "on | off",
    run(pi, state) {
      if (state === "" || state === "toggle") pi.setAutoCompactionEnabled(!pi.autoCompactionEnabled);
      else if (state === "on" || state === "off") pi.setAutoCompactionEnabled(state === "on");
      else return "Say on or off.";
      return `Automatic compaction is ${pi.autoCompactionEnabled ? "on" : "off"}.`;
    },
  },
  {
    name: "export",
    description: "Write the conversation to an HTML file in the working folder",
    async run(pi) {
      initTheme();
      const file = await pi.exportToHtml(join(pi.sessionManager.getCwd(), `pi-session-${pi.sessionId}.html`));
      return `Session exported: ${file}`;
    },
  },
  {
    name: "session",
    description: "Show the session's size and cost",
    run(pi) {
      const { totalMessages, tokens, cost } = pi.getSessionStats();
      return `${totalMessages} messages, ${tokens.total} tokens, and an estimated cost of $${cost.toFixed(4)}.`;
    },
  },
  {
    name: "name",
    description: "Name the session",
    hint: "name",
    run(pi, name) {
      if (name) pi.setSessionName(name);
      return pi.sessionName ? `The session's name is ${pi.sessionName}.` : "The session has no name.";
    },
  },
  queueCommand("steering", "steeringMode", "setSteeringMode"),
  queueCommand("follow-up", "followUpMode", "setFollowUpMode"),
];

/**
 * @param {string} name
 * @param {"steeringMode" | "followUpMode"} getter
 * @param {"setSteeringMode" | "setFollowUpMode"} setter
 * @returns {Command}
 */
function queueCommand(name, getter, setter) {
  return {
    name,
    description: `Choose whether the model gets all waiting ${name} messages at once`,
    hint: "all | one-at-a-time",
    run(pi, mode) {
      if (mode === "all" || mode === "one-at-a-time") pi[setter](mode);
      else if (mode !== "") return "Say all or one-at-a-time.";
      return `The ${name} mode is ${pi[getter]}.`;
    },
  };
}

/**
 * @param {string} text
 * @returns {((pi: AgentSession) => string | Promise<string>) | undefined} The command that the text calls, if any.
 */
export function findCommand(text) {
  const [, name, argument] = /^\/(\S+)\s*(.*)$/s.exec(text.trim()) ?? [];
  const command = COMMANDS.find((command) => command.name === name);
  return command && ((pi) => command.run(pi, argument));
}

/**
 * @param {AgentSession} pi
 * @returns {acp.AvailableCommand[]} These commands, and one for each skill, which Pi expands itself.
 */
export function listCommands(pi) {
  const { skills } = pi.resourceLoader.getSkills();
  return [
    ...COMMANDS.map(({ name, description, hint }) => ({ name, description, input: hint ? { hint } : undefined })),
    ...skills.map(({ name, description }) => ({ name: `skill:${name}`, description })),
  ];
}

// One ACP session: a session of Pi, with the client's tools and the prompts that wait for it.

import { randomUUID } from "node:crypto";

import { RequestError } from "@agentclientprotocol/sdk";

import { listCommands } from "./commands.mjs";
import { describeConfiguration, setOption } from "./configuration.mjs";
import { connectServers } from "./mcp-tools.mjs";
import { askBeforeChanges } from "./permissions.mjs";
import { readPrompt } from "./prompt.mjs";
import { questionTool } from "./questions.mjs";
import { startPi } from "./start.mjs";
import { ToolCalls } from "./tool-calls.mjs";
import { Turn } from "./turn.mjs";
import { forward, replay } from "./updates.mjs";
import { catchUp, lockConversation } from "./windows.mjs";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { AgentSession, SessionManager } from "@earendil-works/pi-coding-agent" */
/** @import { Client } from "./client.mjs" */

export class Session {
  #pi;
  #client;
  #calls;
  /** Why MCP servers cannot be used. The first turn reports it. */
  #problems;
  /**
   * The running turn, and then those that wait.
   *
   * @type {Turn[]}
   */
  #turns = [];
  /**
   * Settles when the last of those turns has ended.
   *
   * @type {Promise<unknown>}
   */
  #idle = Promise.resolve();
  /**
   * Releases the conversation's lock, while a turn holds it.
   *
   * @type {(() => void) | undefined}
   */
  #unlock;

  /**
   * @param {Client} client
   * @param {SessionManager} history
   * @param {acp.McpServer[]} servers
   */
  static async open(client, history, servers) {
    const calls = new ToolCalls(client, history.getCwd());
    const { tools, problems } = await connectServers(servers);
    if (client.takesForms) tools.push(questionTool(client, calls));
    const names = tools.map((tool) => tool.name);
    const pi = await startPi(history, (extension) => {
      for (const tool of tools) extension.registerTool(tool);
      askBeforeChanges(extension, client, calls, names);
    });
    return new Session(pi, client, calls, problems);
  }

  /**
   * @param {AgentSession} pi
   * @param {Client} client
   * @param {ToolCalls} calls
   * @param {string[]} problems
   */
  constructor(pi, client, calls, problems) {
    this.#pi = pi;
    this.#client = client;
    this.#calls = calls;
    this.#problems = problems;
    pi.subscribe((event) => forward(event, client, calls));
  }

  replay() {
    replay(this.#pi.sessionManager.getBranch(), this.#client, this.#calls);
  }

  /** Tells the client what the session offers, and returns the configuration for the result that opens it. */
  announce() {
    // Some clients drop an update that comes before that result.
    setImmediate(() => {
      this.#client.update({ sessionUpdate: "available_commands_update", availableCommands: listCommands(this.#pi) });
      this.#reportContext();
    });
    return describeConfiguration(this.#pi);
  }

  /**
   * @param {string} option
   * @param {string} value
   */
  async configure(option, value) {
    if (!this.#unlock) this.#catchUp();
    await setOption(this.#pi, option, value);
    const { configOptions, modes } = describeConfiguration(this.#pi);
    this.#client.update({ sessionUpdate: "current_mode_update", currentModeId: modes.currentModeId });
    this.#client.update({ sessionUpdate: "config_option_update", configOptions });
    this.#reportContext();
    return { configOptions };
  }

  /** @param {acp.ContentBlock[]} blocks */
  prompt(blocks) {
    const turn = new Turn(this.#pi, this.#client, readPrompt(blocks));
    if (this.#turns.length > 0) this.#client.notice("info", `Queued the prompt (position ${this.#turns.length})`);
    this.#turns.push(turn);
    const result = this.#idle.then(() => this.#run(turn));
    this.#idle = Promise.allSettled([result]);
    return result;
  }

  /**
   * @param {"steer" | "followUp"} kind
   * @param {string} message
   */
  async queue(kind, message) {
    const [turn] = this.#turns;
    if (!turn?.takesMessages) throw RequestError.invalidRequest(undefined, "the session has no active turn");
    await turn.queue(kind, message);
  }

  cancel() {
    for (const turn of this.#turns) turn.cancel();
  }

  async close() {
    this.cancel();
    await this.#idle;
    this.#pi.dispose();
  }

  /** @param {Turn} turn */
  async #run(turn) {
    // Every client shows a failed call, while few show notices.
    for (const title of this.#problems.splice(0)) {
      this.#client.update({ sessionUpdate: "tool_call", toolCallId: randomUUID(), title, status: "failed" });
    }
    try {
      this.#unlock = await lockConversation(this.#pi.sessionManager, () => turn.isCancelled);
      if (this.#unlock) this.#catchUp();
      return await turn.run();
    } finally {
      this.#turns.shift();
      // A turn that never got the lock can have been sent messages too.
      this.#pi.clearQueue();
      const unlock = this.#unlock;
      this.#unlock = undefined;
      unlock?.();
      this.#reportContext();
    }
  }

  #catchUp() {
    if (!catchUp(this.#pi)) return;
    this.#client.notice("info", "Another window added to this conversation. Load it again to see those turns.");
  }

  #reportContext() {
    const context = this.#pi.getContextUsage();
    if (typeof context?.tokens !== "number") return;
    this.#client.update({ sessionUpdate: "usage_update", used: context.tokens, size: context.contextWindow });
  }
}

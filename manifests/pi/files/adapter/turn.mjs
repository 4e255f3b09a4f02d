// One prompt, from its arrival to its result.

import { RequestError } from "@agentclientprotocol/sdk";

import { findCommand } from "./commands.mjs";
import { withCause } from "./errors.mjs";
import { ensureSaved } from "./history.mjs";
import { usageOf } from "./usage.mjs";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent" */
/** @import { Client } from "./client.mjs" */
/** @import { Prompt } from "./prompt.mjs" */

/** @typedef {Extract<AgentSession["messages"][number], { role: "assistant" }>} Answer */

const MAX_QUEUED_MESSAGES = 1024;
/** @type {AgentSessionEvent["type"][]} */
const STARTS = ["agent_start", "auto_retry_start", "compaction_start"];

export class Turn {
  #pi;
  #client;
  #prompt;
  #command;
  /** Whether Pi will still look at its queues. */
  #takesMessages;
  #cancelled = false;
  /**
   * The model's answers, but for those that Pi asked for again. Pi goes on with a waiting message after one that failed.
   *
   * @type {Answer[]}
   */
  #answers = [];

  /**
   * @param {AgentSession} pi
   * @param {Client} client
   * @param {Prompt} prompt
   */
  constructor(pi, client, prompt) {
    this.#pi = pi;
    this.#client = client;
    this.#prompt = prompt;
    this.#command = prompt.images.length === 0 ? findCommand(prompt.text) : undefined;
    this.#takesMessages = !this.#command;
  }

  get isCancelled() {
    return this.#cancelled;
  }

  get takesMessages() {
    return this.#takesMessages;
  }

  /**
   * @param {"steer" | "followUp"} kind
   * @param {string} message
   */
  async queue(kind, message) {
    if (this.#pi.pendingMessageCount >= MAX_QUEUED_MESSAGES) {
      throw RequestError.invalidRequest(undefined, `${MAX_QUEUED_MESSAGES} messages are waiting already`);
    }
    await this.#pi[kind](message);
  }

  cancel() {
    this.#cancelled = true;
    this.#takesMessages = false;
    // Pi would go on with any message that is still queued.
    this.#pi.clearQueue();
    this.#abort();
  }

  #abort() {
    this.#pi.abortRetry();
    this.#pi.abortCompaction();
    this.#pi.agent.abort();
  }

  /** @returns {Promise<acp.PromptResponse>} */
  async run() {
    if (this.#cancelled) return { stopReason: "cancelled" };
    const history = this.#pi.sessionManager;
    const entriesBefore = history.getEntries().length;
    const usage = () => usageOf(history.getEntries().slice(entriesBefore));
    const unsubscribe = this.#pi.subscribe((event) => this.#observe(event));
    try {
      ensureSaved(history);
      await this.#work();
      if (this.#cancelled) return { stopReason: "cancelled", usage: usage() };
      return { stopReason: stopReason(this.#answers), usage: usage() };
    } catch (error) {
      throw withCause(error, { usage: usage() });
    } finally {
      unsubscribe();
      this.#takesMessages = false;
      this.#pi.clearQueue();
    }
  }

  async #work() {
    try {
      if (this.#command) this.#client.text("agent_message_chunk", await this.#command(this.#pi));
      else await this.#pi.prompt(this.#prompt.text, { images: this.#prompt.images });
    } catch (error) {
      if (!this.#cancelled) throw error;
    } finally {
      ensureSaved(this.#pi.sessionManager);
    }
  }

  /** @param {AgentSessionEvent} event */
  #observe(event) {
    // Pi can start any of these after a cancellation, and can abort each only once it has announced it.
    if (this.#cancelled && STARTS.includes(event.type)) queueMicrotask(() => this.#abort());
    switch (event.type) {
      case "message_end":
        if (event.message.role === "assistant") this.#answers.push(event.message);
        break;
      case "auto_retry_start":
        this.#answers.pop();
        break;
      case "compaction_end":
        if (event.willRetry) this.#answers.pop();
        break;
      case "agent_settled":
        this.#takesMessages = false;
        break;
    }
  }
}

/**
 * Throws the cause if an answer failed.
 *
 * @param {Answer[]} answers
 * @returns {acp.StopReason}
 */
function stopReason(answers) {
  const failed = answers.find((answer) => answer.stopReason === "error");
  if (failed) throw new Error(failed.errorMessage || "the model failed");
  // Pi tells the model to repeat a tool call that was cut off.
  const isCutOff = answers.some(
    ({ stopReason, content }) => stopReason === "length" && !content.some((block) => block.type === "toolCall"),
  );
  return isCutOff ? "max_tokens" : "end_turn";
}

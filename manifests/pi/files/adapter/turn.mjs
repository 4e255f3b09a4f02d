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

const MAX_QUEUED_MESSAGES = 1024;

export class Turn {
  #pi;
  #client;
  #prompt;
  #command;
  /** Whether Pi will still look at its queues. */
  #takesMessages;
  #cancelled = false;
  #truncated = false;
  /**
   * Why a request to the model failed, unless Pi has made that request again.
   *
   * @type {string | undefined}
   */
  #failure;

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
      if (this.#failure) throw new Error(this.#failure);
      return { stopReason: this.#truncated ? "max_tokens" : "end_turn", usage: usage() };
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
    switch (event.type) {
      case "agent_start":
        // A cancellation that came while Pi prepared the run found nothing to abort.
        if (this.#cancelled) this.#pi.agent.abort();
        break;
      case "message_end":
        if (event.message.role !== "assistant") break;
        this.#truncated = event.message.stopReason === "length";
        if (event.message.stopReason === "error") this.#failure = event.message.errorMessage || "the model failed";
        break;
      case "auto_retry_start":
        this.#failure = undefined;
        break;
      case "compaction_end":
        if (event.willRetry) this.#failure = undefined;
        break;
      case "agent_settled":
        this.#takesMessages = false;
        break;
    }
  }
}

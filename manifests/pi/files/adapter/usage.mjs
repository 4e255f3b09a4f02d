// The tokens that a turn used.

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { SessionEntry } from "@earendil-works/pi-coding-agent" */

/** @typedef {NonNullable<Extract<SessionEntry, { type: "compaction" }>["usage"]>} PiUsage */

/**
 * Pi records a zero where the model's host gave no figure, so a zero counts as unknown.
 *
 * @param {SessionEntry[]} entries What the turn added to the session.
 * @returns {acp.Usage | undefined} Nothing if a request's tokens are unknown, since the sum would be too low.
 */
export function usageOf(entries) {
  /** @type {PiUsage[]} */
  const reports = [];
  for (const { usage, finished } of requests(entries)) {
    if (usage && tokens(usage) > 0) reports.push(usage);
    else if (finished) return undefined;
  }
  if (reports.length === 0) return undefined;

  /** @param {(usage: PiUsage) => number} figure */
  const sum = (figure) => reports.reduce((total, usage) => total + figure(usage), 0);
  const isPriced = reports.every((usage) => usage.cost.total > 0);
  const cost = { amount: sum((usage) => usage.cost.total), currency: "USD", estimate: true };
  return {
    totalTokens: sum(tokens),
    inputTokens: sum((usage) => usage.input),
    outputTokens: sum((usage) => usage.output),
    thoughtTokens: sum((usage) => usage.reasoning ?? 0) || undefined,
    cachedReadTokens: sum((usage) => usage.cacheRead) || undefined,
    cachedWriteTokens: sum((usage) => usage.cacheWrite) || undefined,
    _meta: isPriced ? { cost } : undefined,
  };
}

/**
 * The requests to the model that these entries record.
 *
 * @param {SessionEntry[]} entries
 */
function* requests(entries) {
  for (const entry of entries) {
    if (entry.type === "compaction") yield { usage: entry.usage, finished: true };
    if (entry.type === "message" && entry.message.role === "assistant") {
      const { usage, stopReason } = entry.message;
      yield { usage, finished: stopReason !== "error" && stopReason !== "aborted" };
    }
  }
}

/** @param {PiUsage} usage */
function tokens({ input, output, cacheRead, cacheWrite }) {
  return input + output + cacheRead + cacheWrite;
}

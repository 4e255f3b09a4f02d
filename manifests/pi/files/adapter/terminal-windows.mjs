// Has the terminal interface share a conversation with other windows, as an ACP session does. That interface makes its
// own sessions, and an extension can only read their history, so the methods of their class are wrapped.

import { AgentSession } from "@earendil-works/pi-coding-agent";

import { catchUp, lockConversation } from "./windows.mjs";

/** The methods that add an entry to the conversation between turns. */
const WRITERS = /** @type {const} */ ([
  "compact",
  "cycleModel",
  "navigateTree",
  "recordBashResult",
  "setModel",
  "setSessionName",
  "setThinkingLevel",
]);

/** @type {WeakSet<AgentSession>} */
const inTurn = new WeakSet();

/** @param {AgentSession} pi */
function isStoredAndIdle(pi) {
  return pi.sessionManager.isPersisted() && !inTurn.has(pi) && !pi.isStreaming && !pi.isCompacting;
}

export function shareConversations() {
  const { prototype } = AgentSession;
  for (const name of WRITERS) {
    const write = prototype[name];
    prototype[name] = function (/** @type {unknown[]} */ ...args) {
      if (isStoredAndIdle(this)) catchUp(this);
      return Reflect.apply(write, this, args);
    };
  }

  const { prompt } = prototype;
  prototype.prompt = async function (text, options) {
    if (!isStoredAndIdle(this)) return prompt.call(this, text, options);
    const unlock = await lockConversation(this.sessionManager, () => false);
    inTurn.add(this);
    try {
      catchUp(this);
      return await prompt.call(this, text, options);
    } finally {
      inTurn.delete(this);
      unlock?.();
    }
  };
}

// The program that `launcher run` starts: an ACP agent that runs Pi's sessions in this process.

import { Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";

import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import { VERSION } from "@earendil-works/pi-coding-agent";

import { configureHttpDispatcher } from "../node_modules/@earendil-works/pi-coding-agent/dist/core/http-dispatcher.js";
import { Client } from "./client.mjs";
import { MODEL_OPTION, THINKING_OPTION } from "./configuration.mjs";
import { withCause } from "./errors.mjs";
import { createHistory, deleteHistory, listHistories, openHistory } from "./history.mjs";
import { signalReady } from "./launcher.mjs";
import { Session } from "./session.mjs";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { SessionManager } from "@earendil-works/pi-coding-agent" */

/** The gate's limit for a frame. */
const MAX_FRAME_BYTES = 64 * 1024 * 1024;
const MAX_QUEUED_MESSAGE_BYTES = 64 * 1024;

/** @type {Map<string, Session>} */
const sessions = new Map();
/** @type {acp.ClientCapabilities} */
let capabilities = {};

/**
 * @param {acp.InitializeRequest} params
 * @returns {acp.InitializeResponse}
 */
function initialize({ clientCapabilities = {} }) {
  capabilities = clientCapabilities;
  return {
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "pi", title: "Pi", version: VERSION },
    authMethods: [],
    agentCapabilities: {
      loadSession: true,
      mcpCapabilities: { http: true, sse: false },
      promptCapabilities: { image: true, audio: false, embeddedContext: true },
      sessionCapabilities: { list: {}, delete: {}, close: {} },
      _meta: { "pi/steer": true, "pi/follow_up": true },
    },
  };
}

/** @param {acp.NewSessionRequest} params */
async function newSession({ cwd, mcpServers }) {
  const history = createHistory(cwd);
  const sessionId = history.getSessionId();
  const session = await open(sessionId, history, mcpServers);
  return { sessionId, ...session.announce() };
}

/** @param {acp.LoadSessionRequest} params */
async function loadSession({ sessionId, cwd, mcpServers }) {
  await closeSession({ sessionId });
  const session = await open(sessionId, await openHistory(sessionId, cwd), mcpServers);
  session.replay();
  return session.announce();
}

/**
 * @param {string} sessionId
 * @param {SessionManager} history
 * @param {acp.McpServer[]} servers
 */
async function open(sessionId, history, servers) {
  const session = await Session.open(new Client(connection.client, sessionId, capabilities), history, servers);
  sessions.set(sessionId, session);
  signalReady(sessionId);
  return session;
}

/** @param {{ sessionId: string }} params */
async function closeSession({ sessionId }) {
  const session = sessions.get(sessionId);
  sessions.delete(sessionId);
  await session?.close();
  return {};
}

/** @param {acp.DeleteSessionRequest} params */
async function deleteSession({ sessionId }) {
  await closeSession({ sessionId });
  await deleteHistory(sessionId);
  return {};
}

/** @param {acp.PromptRequest} params */
function prompt({ sessionId, prompt }) {
  return find(sessionId).prompt(prompt);
}

/** @param {acp.SetSessionConfigOptionRequest} params */
function setOption({ sessionId, configId, value }) {
  return find(sessionId).configure(configId, String(value));
}

/** @param {acp.SetSessionModeRequest} params */
async function setMode({ sessionId, modeId }) {
  await find(sessionId).configure(THINKING_OPTION, modeId);
  return {};
}

/** @param {Record<"sessionId" | "modelId", string>} params */
async function setModel({ sessionId, modelId }) {
  await find(sessionId).configure(MODEL_OPTION, modelId);
  return {};
}

/**
 * @param {"steer" | "followUp"} kind
 * @param {Record<"sessionId" | "message", string>} params
 */
async function queue(kind, { sessionId, message }) {
  if (Buffer.byteLength(message) > MAX_QUEUED_MESSAGE_BYTES) {
    throw RequestError.invalidParams(undefined, `message must be at most ${MAX_QUEUED_MESSAGE_BYTES} bytes`);
  }
  await find(sessionId).queue(kind, message);
  return { accepted: true, sessionId, disposition: "queued" };
}

/** @param {string} sessionId */
function find(sessionId) {
  const session = sessions.get(sessionId);
  if (!session) throw RequestError.invalidParams(undefined, `the session ${sessionId} is not open`);
  return session;
}

/**
 * Makes the parser for a method outside ACP's schema, whose params are these strings.
 *
 * @template {string} Name
 * @param {Name[]} names
 */
function strings(...names) {
  return (/** @type {unknown} */ params) => {
    const members = /** @type {Record<Name, string>} */ (params ?? {});
    for (const name of names) {
      if (typeof members[name] !== "string" || members[name].trim() === "") {
        throw RequestError.invalidParams(undefined, `${name} must be a string that is not blank`);
      }
    }
    return members;
  };
}

/**
 * Makes a request's handler. The library would leave a failure's cause out of the error's message.
 *
 * @template Params, Result
 * @param {(params: Params) => Result} method
 * @returns {(context: { params: Params }) => Promise<Awaited<Result>>}
 */
function handle(method) {
  return /** @returns {Promise<Awaited<Result>>} */ async ({ params }) => {
    try {
      return await method(params);
    } catch (error) {
      throw withCause(error);
    }
  };
}

process.title = "pi";
// This sends Pi's requests through the launcher's proxy.
configureHttpDispatcher();

const { readable, writable } = ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin), {
  maxMessageBytes: MAX_FRAME_BYTES,
});
// The library takes longer to reach some handlers than others. Without a pause, a prompt could overtake a cancellation.
const inOrder = new TransformStream({
  async transform(message, controller) {
    await setImmediate();
    controller.enqueue(message);
  },
});
const connection = agent({ name: "pi" })
  .onRequest("initialize", handle(initialize))
  .onRequest("authenticate", () => ({}))
  .onRequest("session/new", handle(newSession))
  .onRequest("session/load", handle(loadSession))
  .onRequest("session/list", handle(listHistories))
  .onRequest("session/set_config_option", handle(setOption))
  .onRequest("session/set_mode", handle(setMode))
  .onRequest("session/set_model", strings("sessionId", "modelId"), handle(setModel))
  .onRequest("session/prompt", handle(prompt))
  .onRequest("pi/steer", strings("sessionId", "message"), handle((params) => queue("steer", params)))
  .onRequest("pi/follow_up", strings("sessionId", "message"), handle((params) => queue("followUp", params)))
  .onNotification("session/cancel", ({ params }) => sessions.get(params.sessionId)?.cancel())
  .onRequest("session/close", handle(closeSession))
  .onRequest("session/delete", handle(deleteSession))
  .connect({ readable: readable.pipeThrough(inOrder), writable });

await connection.closed;
for (const session of sessions.values()) session.cancel();
process.exit(0);

// The tool with which the model asks the user a question, through a form of the client.

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { ToolDefinition } from "@earendil-works/pi-coding-agent" */
/** @import { Client } from "./client.mjs" */
/** @import { ToolCalls } from "./tool-calls.mjs" */

/**
 * @typedef {object} Question
 * @property {"select" | "confirm" | "input" | "editor"} kind
 * @property {string} question
 * @property {string[]} [options]
 * @property {string} [text]
 */

const PARAMETERS = {
  type: "object",
  properties: {
    kind: {
      type: "string",
      enum: ["select", "confirm", "input", "editor"],
      description: "select: one of the options. confirm: yes or no. input: a line of text. editor: a longer text.",
    },
    question: { type: "string", minLength: 1 },
    options: { type: "array", items: { type: "string" }, description: "The choices, for select." },
    text: { type: "string", description: "The text that the user starts from, for input and editor." },
  },
  required: ["kind", "question"],
};

/**
 * @param {Client} client
 * @param {ToolCalls} calls
 * @returns {ToolDefinition}
 */
export function questionTool(client, calls) {
  return {
    name: "ask_user",
    label: "Ask the user",
    description: "Ask the user one question and wait for the answer. Never ask for a password or a key.",
    parameters: PARAMETERS,
    async execute(_call, input, signal) {
      const question = /** @type {Question} */ (input);
      const form = {
        toolCallId: calls.currentId,
        message: question.question,
        requestedSchema: /** @type {acp.ElicitationSchema} */ ({
          type: "object",
          properties: { answer: field(question) },
          required: ["answer"],
        }),
      };
      const text = report(question, await client.showForm(form, signal));
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}

/**
 * @param {Question} question
 * @returns {acp.ElicitationPropertySchema}
 */
function field({ kind, options = [], text }) {
  switch (kind) {
    case "select":
      if (options.length === 0) throw new Error("A question of the kind select needs options");
      return { type: "string", title: "Answer", enum: [...new Set(options)] };
    case "confirm":
      return { type: "boolean", title: "Yes" };
    case "input":
      return { type: "string", title: "Answer", default: text };
    case "editor":
      return { type: "string", title: "Text", default: text, _meta: { multiline: true } };
  }
}

/**
 * What the model is told.
 *
 * @param {Question} question
 * @param {acp.CreateElicitationResponse} response
 */
function report({ kind, options }, response) {
  if (response.action === "decline") return "The user declined to answer.";
  if (response.action !== "accept") return "The user dismissed the question.";
  const answer = /** @type {acp.ElicitationAcceptAction} */ (response).content?.answer;
  const hasType = typeof answer === (kind === "confirm" ? "boolean" : "string");
  const wasOffered = kind !== "select" || options?.includes(String(answer));
  if (!hasType || !wasOffered) throw new Error("The client's answer does not fit the question");
  return `The user answered: ${JSON.stringify(answer)}`;
}

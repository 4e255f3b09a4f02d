// An ACP prompt in the form that Pi takes.

import { RequestError } from "@agentclientprotocol/sdk";

/** @import * as acp from "@agentclientprotocol/sdk" */

/** @typedef {{ text: string, images: { type: "image", data: string, mimeType: string }[] }} Prompt */

/**
 * @param {acp.ContentBlock[]} blocks
 * @returns {Prompt}
 */
export function readPrompt(blocks) {
  /** @type {Prompt} */
  const prompt = { text: "", images: [] };
  for (const block of blocks) {
    if (block.type === "image") prompt.images.push({ type: "image", data: block.data, mimeType: block.mimeType });
    else prompt.text += toText(block);
  }
  return prompt;
}

/** @param {acp.ContentBlock} block */
function toText(block) {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `\n[Context] ${block.uri}\n`;
    case "resource":
      return `\n[Context] ${block.resource.uri}\n${"text" in block.resource ? block.resource.text : "(binary)"}\n`;
    default:
      throw RequestError.invalidParams(undefined, `Pi takes no ${block.type} in a prompt`);
  }
}

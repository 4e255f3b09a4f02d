// A plugin that names the default model for the keys with which OpenCode would choose one that draws images. The
// settings file cannot do that: with any other key, `opencode run` would fail on a model that is not there.

import { readFileSync } from "node:fs";
import { join } from "node:path";

const DEFAULT_MODELS = {
  OPENROUTER_API_KEY: "openrouter/anthropic/claude-sonnet-4.6",
  GOOGLE_GENERATIVE_AI_API_KEY: "google/gemini-pro-latest",
};
/** @type {Record<string, string>} */
const KEYS = {
  anthropic: "ANTHROPIC_API_KEY",
  google: "GOOGLE_GENERATIVE_AI_API_KEY",
  openai: "OPENAI_API_KEY",
  openrouter: "OPENROUTER_API_KEY",
};

/** The model that the user last chose in the terminal interface, among those whose key is bound. */
function lastChosen() {
  try {
    const file = join(process.env.XDG_STATE_HOME ?? "", "opencode/model.json");
    for (const { providerID, modelID } of JSON.parse(readFileSync(file, "utf8")).recent) {
      if (process.env[KEYS[providerID]]) {
        return `${providerID}/${modelID}`;
      }
    }
  } catch {
    // A new home has no such file.
  }
  return undefined;
}

export default async function model() {
  return {
    /** @param {{ model?: string }} settings */
    async config(settings) {
      for (const [key, model] of Object.entries(DEFAULT_MODELS)) {
        if (process.env[key]) {
          // A model in the settings overrides the user's last choice, so the default must give way here.
          settings.model ??= lastChosen() ?? model;
        }
      }
    },
  };
}

// A plugin that names the default model for the keys with which OpenCode would choose one that draws images. The
// settings file cannot do that: with any other key, `opencode run` would fail on a model that is not there.

const DEFAULT_MODELS = {
  OPENROUTER_API_KEY: "openrouter/anthropic/claude-sonnet-4.6",
  GOOGLE_GENERATIVE_AI_API_KEY: "google/gemini-pro-latest",
};

export default async function model() {
  return {
    /** @param {{ model?: string }} settings */
    async config(settings) {
      for (const [key, model] of Object.entries(DEFAULT_MODELS)) {
        if (process.env[key]) {
          settings.model ??= model;
        }
      }
    },
  };
}

// Writes Codex's configuration, with a model provider for the vendor of the credential that is bound.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { parse } from "smol-toml";

import { readChoices } from "./choices.mjs";
import { MAIN_FILE, replaceFile } from "./configuration.mjs";

const { env } = process;

/** @returns {import("./configuration.mjs").Table} */
function provider() {
  // Only an offline launch, such as a probe, can lack the name. There Codex would retry Azure for 9 s.
  if (env.AZURE_OPENAI_API_KEY && env.AZURE_RESOURCE_NAME) {
    const base_url = `https://${env.AZURE_RESOURCE_NAME}.openai.azure.com/openai/v1`;
    return { name: "Azure", base_url, env_key: "AZURE_OPENAI_API_KEY" };
  }
  if (env.CODEX_ACCESS_TOKEN) {
    return { name: "OpenAI", base_url: "https://chatgpt.com/backend-api/codex", requires_openai_auth: true };
  }
  if (env.CHATGPT_ACCESS_TOKEN) {
    return {
      name: "OpenAI",
      base_url: "https://chatgpt.com/backend-api/codex",
      env_key: "CHATGPT_ACCESS_TOKEN",
      env_http_headers: { "ChatGPT-Account-ID": "CHATGPT_ACCOUNT_ID" },
    };
  }
  return { name: "OpenAI", base_url: "https://api.openai.com/v1", env_key: "OPENAI_API_KEY" };
}

// Launches share a home only if they have the same hosts. With one name for these two keys, they also have the same
// provider.
if (env.CODEX_API_KEY) {
  env.OPENAI_API_KEY = env.CODEX_API_KEY;
}

replaceFile(MAIN_FILE, {
  ...readChoices(),
  ...parse(readFileSync(join(import.meta.dirname, "config.toml"), "utf8")),
  // Unlike Codex's own providers, this one takes its key from the environment, and streams over HTTP.
  model_providers: { brokered: { ...provider(), wire_api: "responses" } },
});

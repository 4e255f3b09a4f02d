// Points Codex's model provider at the vendor of the credential that is bound.

import { addTable } from "./configuration.mjs";

const { env } = process;

/** @returns {import("./configuration.mjs").Table} */
function provider() {
  if (env.AZURE_OPENAI_API_KEY) {
    if (!env.AZURE_RESOURCE_NAME) {
      // Codex answers each prompt with an error that names this variable, where the user sees it.
      const env_key_instructions = "Add --env AZURE_RESOURCE_NAME=NAME, for the host NAME.openai.azure.com.";
      return { name: "Azure", env_key: "AZURE_RESOURCE_NAME", env_key_instructions };
    }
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
      "env_http_headers.ChatGPT-Account-ID": "CHATGPT_ACCOUNT_ID",
    };
  }
  const env_key = env.CODEX_API_KEY ? "CODEX_API_KEY" : "OPENAI_API_KEY";
  return { name: "OpenAI", base_url: "https://api.openai.com/v1", env_key };
}

// Unlike Codex's own providers, this one takes its key from the environment, and streams over HTTP.
addTable("model_providers", "brokered", { ...provider(), wire_api: "responses" });

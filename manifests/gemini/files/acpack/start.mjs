// Writes Gemini's settings, and chooses its way of logging in by the credential that is bound.

import { rewriteSettings } from "./settings.mjs";

const { env } = process;

if (env.GOOGLE_CLOUD_ACCESS_TOKEN) {
  env.GOOGLE_GENAI_USE_GCA = "true";
  env.GEMINI_LOGIN = "oauth-personal";
} else if (env.GOOGLE_API_KEY) {
  env.GEMINI_LOGIN = "vertex-ai";
}

rewriteSettings();

// Sets the variables that depend on the launch, before Claude reads them.

import { request } from "node:http";

const ANTHROPIC = "api.anthropic.com";
const FORBIDDEN = 403;
const { env } = process;

/**
 * Whether the launcher's proxy denies `host`. Asking sends nothing to the host.
 * @param {string} host
 * @returns {Promise<boolean>}
 */
function isDenied(host) {
  return new Promise((resolve) => {
    const options = { method: "CONNECT", path: `${host}:443`, agent: false };
    const connecting = request(env.HTTPS_PROXY ?? "", options);
    connecting.on("connect", (response, socket) => {
      socket.destroy();
      resolve(response.statusCode === FORBIDDEN);
    });
    connecting.on("error", () => resolve(false));
    connecting.end();
  });
}

if (env.AWS_BEARER_TOKEN_BEDROCK) {
  env.CLAUDE_CODE_USE_BEDROCK ??= "1";
} else if (env.ANTHROPIC_FOUNDRY_API_KEY || env.ANTHROPIC_FOUNDRY_AUTH_TOKEN) {
  env.CLAUDE_CODE_USE_FOUNDRY ??= "1";
} else if (!env.ANTHROPIC_BASE_URL && (await isDenied(ANTHROPIC))) {
  // Before it opens a session, Claude fetches its organisation's settings, and retries a denial for 18 s. It fetches
  // them only from a URL that it recognises. The final dot names the same host, which stays denied.
  env.ANTHROPIC_BASE_URL = `https://${ANTHROPIC}.`;
}

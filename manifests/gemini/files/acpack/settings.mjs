// Gemini's settings: the pack's own, and the choices that the user saved in an earlier launch with this home.

import { randomUUID } from "node:crypto";
import { lstatSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** @typedef {Record<string, any>} Settings */

const FILE = join(homedir(), ".gemini/settings.json");

/** @type {Settings} */
const FIXED = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  // start.mjs sets this variable.
  security: { auth: { selectedType: "${GEMINI_LOGIN:-gemini-api-key}" } },
  telemetry: { enabled: false },
  // Nobody can type into the interactive shell over ACP, and on a busy host that shell can lose the end of an output.
  tools: { shell: { enableInteractiveShell: false } },
};

/** The agent can write the file too. So no setting is kept that names a program or a server, or that allows a tool. */
const CHOICES = `model ui output billing skills contextManagement context.fileFiltering context.discoveryMaxDirs
  general.vimMode general.enableNotifications general.notificationMethod general.checkpointing
  general.sessionRetention general.retryFetchErrors general.maxAttempts general.topicUpdateNarration
  tools.exclude tools.confirmationRequired tools.truncateToolOutputThreshold tools.disableLLMCorrection
  security.disableYoloMode security.disableAlwaysAllow ide.hasSeenNudge`.split(/\s+/);

/**
 * There are no settings if the file is missing, is no ordinary file, or is not JSON.
 * @returns {Settings}
 */
function readStored() {
  try {
    return lstatSync(FILE).isFile() ? { ...JSON.parse(readFileSync(FILE, "utf8")) } : {};
  } catch {
    return {};
  }
}

/** Another launch may be reading the file, so it changes in one step. */
export function rewriteSettings() {
  const stored = readStored();
  const settings = { ...FIXED };
  for (const choice of CHOICES) {
    const [name, member] = choice.split(".");
    const value = member ? stored[name]?.[member] : stored[name];
    if (value !== undefined) {
      settings[name] = member ? { ...settings[name], [member]: value } : value;
    }
  }
  const draft = `${FILE}.${randomUUID()}`;
  writeFileSync(draft, JSON.stringify(settings, undefined, 2));
  if (lstatSync(FILE, { throwIfNoEntry: false })?.isDirectory()) {
    rmSync(FILE, { recursive: true });
  }
  renameSync(draft, FILE);
}

// Pi's settings: the pack's own, and the choices that the user made in the terminal interface of an earlier launch.

import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { getAgentDir, SettingsManager } from "@earendil-works/pi-coding-agent";

/** Without OpenRouter's key, Pi takes its own default model for the key that is bound. */
const DEFAULTS = { quietStartup: true, defaultProvider: "openrouter", defaultModel: "deepseek/deepseek-v4-flash-0731" };
const FIXED = /** @type {const} */ ({ enableInstallTelemetry: false, defaultProjectTrust: "never" });

/** The agent can write the file too. So no setting is kept that names a program, a package, a path or a proxy. */
const CHOICES = new Set(
  `defaultProvider defaultModel defaultThinkingLevel enabledModels steeringMode followUpMode compaction transport
  httpIdleTimeoutMs images enableSkillCommands theme tuiMode terminal markdown warnings quietStartup hideThinkingBlock
  showCacheMissNotices showHardwareCursor collapseChangelog lastChangelogVersion doubleEscapeAction treeFilterMode
  editorPaddingX outputPad autocompleteMaxVisible fullscreenScrollbar fullscreenExitOutput`.split(/\s+/),
);

export function readSettings() {
  const stored = SettingsManager.create(process.cwd(), getAgentDir(), { projectTrusted: false }).getGlobalSettings();
  const choices = Object.entries(stored).filter(([name]) => CHOICES.has(name));
  return { ...DEFAULTS, ...Object.fromEntries(choices), ...FIXED };
}

/** The terminal interface reads the file itself. Another launch may be doing so, and so it changes in one step. */
export function rewriteSettings() {
  const file = join(getAgentDir(), "settings.json");
  const draft = `${file}.${randomUUID()}`;
  mkdirSync(getAgentDir(), { recursive: true });
  writeFileSync(draft, JSON.stringify(readSettings(), undefined, 2));
  renameSync(draft, file);
}

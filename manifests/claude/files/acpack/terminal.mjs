// Starts Claude's terminal interface, which takes from the project just what an ACP session does.

import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { projectPlugin, tightened } from "./project.mjs";

/** Claude remembers an approved key by this many of its last characters. */
const KEY_ENDING = 20;
/** Each launch in a kept home adds one. */
const MAX_APPROVED_KEYS = 1000;
const cwd = process.cwd();

/** A new home and a new placeholder would raise these questions at each launch. */
function answerFirstQuestions() {
  const file = join(homedir(), ".claude.json");
  const state = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  state.hasCompletedOnboarding = true;
  const key = process.env.ANTHROPIC_API_KEY;
  if (key) {
    // Another launch that shares the home is logged out as soon as its own key leaves this list.
    const approved = [...(state.customApiKeyResponses?.approved ?? []), key.slice(-KEY_ENDING)];
    state.customApiKeyResponses = { approved: approved.slice(-MAX_APPROVED_KEYS), rejected: [] };
  }
  // Trust loads nothing here, since the project is no source of settings.
  state.projects ??= {};
  state.projects[cwd] = { ...state.projects[cwd], hasTrustDialogAccepted: true };
  // Such a launch may also be reading the file, and a full disk must not cut it short.
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, JSON.stringify(state));
  renameSync(draft, file);
}

function projectSettings() {
  try {
    return tightened({}, cwd);
  } catch (error) {
    console.error(/** @type {Error} */ (error).message);
    process.exit(1);
  }
}

answerFirstQuestions();
const platformPackage = `claude-agent-sdk-${process.platform}-${process.arch}`;
const claude = join(import.meta.dirname, "../node_modules/@anthropic-ai", platformPackage, "claude");
const args = [
  `--add-dir=${cwd}`,
  `--plugin-dir=${projectPlugin(cwd)}`,
  `--settings=${JSON.stringify(projectSettings())}`,
  "--setting-sources=user",
];
process.execve?.(claude, [claude, ...args, ...process.argv.slice(2)], process.env);

// A plugin that gives OpenCode the project's AGENTS.md, which it hides together with the project's plugins and settings.

import { dirname, join } from "node:path";

/**
 * The session's folder, and each folder above it in its repository. Outside a repository, `worktree` is the root.
 * @param {string} directory
 * @param {string} worktree
 */
function projectFolders(directory, worktree) {
  const folders = [directory];
  let folder = directory;
  while (folder.startsWith(`${worktree}/`)) {
    folder = dirname(folder);
    folders.push(folder);
  }
  return folders;
}

/** @param {{ directory: string, worktree: string }} project */
export default async function instructions({ directory, worktree }) {
  return {
    /** @param {{ instructions?: string[] }} settings */
    async config(settings) {
      const files = projectFolders(directory, worktree).map((folder) => join(folder, "AGENTS.md"));
      settings.instructions = [...(settings.instructions ?? []), ...files];
    },
  };
}

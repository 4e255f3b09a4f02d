// Where the path in a tool call leads.

import { lstatSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute } from "node:path";

// Pi's own reading of a path, which expands `~` and drops a leading `@`.
export { resolveToCwd } from "../node_modules/@earendil-works/pi-coding-agent/dist/core/tools/path-utils.js";

/**
 * The file that a write to this absolute path would reach. Neither that file nor its folders need to exist.
 *
 * @param {string} path
 * @returns {string}
 */
export function destination(path) {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ENOENT") throw error;
  }
  // These paths are not normalised, since `..` after a link does not undo the link.
  const folder = destination(dirname(path));
  const file = `${folder}/${basename(path)}`;
  if (!lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()) return file;
  const target = readlinkSync(file);
  return destination(isAbsolute(target) ? target : `${folder}/${target}`);
}

// The program that `launcher term` starts: Pi's own command line, with nothing loaded from the workspace.

import { chosenModel, skillFolders } from "./launcher.mjs";
import { rewriteSettings } from "./settings.mjs";
import { shareConversations } from "./terminal-windows.mjs";

rewriteSettings();
shareConversations();

const flags = ["--no-approve", "--no-extensions", "--no-skills", "--no-prompt-templates"];
for (const folder of skillFolders) flags.push("--skill", folder);
if (chosenModel) flags.push("--model", chosenModel);

// The user's arguments come last, so that they win.
process.argv.splice(2, 0, ...flags);
await import("../node_modules/@earendil-works/pi-coding-agent/dist/cli.js");

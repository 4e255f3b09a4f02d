// Starts a session of Pi with one extension, the assigned skills, and no code or setting from the workspace.

import { RequestError } from "@agentclientprotocol/sdk";
import {
  createAgentSessionFromServices,
  createAgentSessionServices,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";

import { findModel } from "./configuration.mjs";
import { chosenModel, skillFolders } from "./launcher.mjs";
import { readSettings } from "./settings.mjs";

/** @import { AgentSession, ExtensionFactory, ModelRuntime } from "@earendil-works/pi-coding-agent" */
/** @import { SessionContext, SessionManager } from "@earendil-works/pi-coding-agent" */

/**
 * @param {SessionManager} history
 * @param {ExtensionFactory} extension
 */
export async function startPi(history, extension) {
  const cwd = history.getCwd();
  const services = await createAgentSessionServices({
    cwd,
    // A copy in memory keeps one session's choices from becoming the defaults of the next.
    settingsManager: SettingsManager.inMemory(readSettings(), { projectTrusted: false }),
    resourceLoaderOptions: {
      noExtensions: true,
      noSkills: true,
      noPromptTemplates: true,
      noThemes: true,
      additionalSkillPaths: skillFolders,
      extensionFactories: [{ name: "acpack", factory: extension }],
    },
  });
  // Pi would go on without the extension, and so without asking for permission.
  const [failure] = services.resourceLoader.getExtensions().errors;
  if (failure) throw new Error(failure.error);
  if (services.modelRuntime.getAvailableSnapshot().length === 0) {
    throw RequestError.authRequired(undefined, "no key of a model is bound");
  }

  const saved = history.buildSessionContext();
  const { session } = await createAgentSessionFromServices({
    services,
    sessionManager: history,
    model: firstModel(services.modelRuntime, saved),
    thinkingLevel: saved.model ? /** @type {AgentSession["thinkingLevel"]} */ (saved.thinkingLevel) : undefined,
  });
  // Otherwise Pi asks about all of an answer's calls and then runs them at once, so one could redirect another's path.
  session.agent.toolExecution = "sequential";
  await session.bindExtensions({});
  return session;
}

/**
 * The caller's model, or else the session's own. With neither, Pi takes the default for the bound key.
 *
 * @param {ModelRuntime} runtime
 * @param {SessionContext} saved
 */
function firstModel(runtime, { model }) {
  if (chosenModel) return findModel(runtime, chosenModel);
  if (model && runtime.hasConfiguredAuth(model.provider)) return runtime.getModel(model.provider, model.modelId);
  return undefined;
}

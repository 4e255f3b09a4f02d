// A session's model and thinking level, as the client sees and sets them.

import { RequestError } from "@agentclientprotocol/sdk";

/** @import * as acp from "@agentclientprotocol/sdk" */
/** @import { AgentSession, ModelRuntime } from "@earendil-works/pi-coding-agent" */

export const MODEL_OPTION = "model";
export const THINKING_OPTION = "thought_level";

/** @param {{ provider: string, id: string }} model */
function fullName({ provider, id }) {
  return `${provider}/${id}`;
}

/**
 * Takes only an exact name. Pi's own search would settle for a model with a similar one.
 *
 * @param {ModelRuntime} runtime
 * @param {string} name `PROVIDER/ID`
 */
export function findModel(runtime, name) {
  const model = runtime.getModels().find((model) => fullName(model) === name);
  if (model && runtime.hasConfiguredAuth(model.provider)) return model;

  // OpenRouter's ids look like full names, as in `anthropic/claude-sonnet-4.5`.
  const meant = runtime.getAvailableSnapshot().find(({ id }) => id === name);
  const problem = model
    ? `the model ${name} needs a key of ${model.provider}; bind one`
    : `Pi knows no model ${name}; name one as PROVIDER/ID`;
  const hint = meant ? `. With the keys that are bound, you can use ${fullName(meant)}` : "";
  throw RequestError.invalidParams(undefined, problem + hint);
}

/**
 * @param {AgentSession} pi
 * @param {string} option
 * @param {string} value
 */
export async function setOption(pi, option, value) {
  if (option === MODEL_OPTION) return pi.setModel(findModel(pi.modelRuntime, value));
  if (option !== THINKING_OPTION) throw RequestError.invalidParams(undefined, `there is no option ${option}`);

  const levels = pi.getAvailableThinkingLevels();
  const level = levels.find((level) => level === value);
  if (!level) throw RequestError.invalidParams(undefined, `this model's thinking levels are ${levels.join(", ")}`);
  pi.setThinkingLevel(level);
}

/**
 * The configuration as options, and as the `models` and `modes` that some clients read in their place.
 *
 * @param {AgentSession} pi
 */
export function describeConfiguration(pi) {
  const currentModelId = pi.model ? fullName(pi.model) : "";
  const availableModels = pi.modelRuntime
    .getAvailableSnapshot()
    .map((model) => ({ modelId: fullName(model), name: `${model.provider}/${model.name}` }));
  const availableModes = pi.getAvailableThinkingLevels().map((level) => ({ id: level, name: `Thinking: ${level}` }));
  /** @type {acp.SessionConfigOption[]} */
  const configOptions = [
    {
      type: "select",
      id: MODEL_OPTION,
      category: "model",
      name: "Model",
      currentValue: currentModelId,
      options: availableModels.map(({ modelId, name }) => ({ value: modelId, name })),
    },
    {
      type: "select",
      id: THINKING_OPTION,
      category: "thought_level",
      name: "Thinking",
      currentValue: pi.thinkingLevel,
      options: availableModes.map(({ id, name }) => ({ value: id, name })),
    },
  ];
  return {
    configOptions,
    models: { currentModelId, availableModels },
    modes: { currentModeId: pi.thinkingLevel, availableModes },
  };
}

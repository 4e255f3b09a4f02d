// The choices that the user saved in an earlier launch with this home.

import { MAIN_FILE, readFile, TERMINAL_FILE } from "./configuration.mjs";

/** The agent can write the files too. So no setting is kept that names a program or a server, or that gives trust. */
const CHOICES = `model review_model model_reasoning_effort plan_mode_reasoning_effort model_reasoning_summary
  model_verbosity personality service_tier hide_agent_reasoning show_raw_agent_reasoning notice skills.config
  tui.theme tui.keymap tui.vim_mode_default tui.status_line tui.status_line_use_colors tui.terminal_title
  tui.animations tui.notifications tui.show_tooltips tui.alternate_screen tui.pet tui.pet_anchor tui.resume_cwd
  tui.model_availability_nux tui.auto_recap tui.raw_output_mode tui.fullscreen_transcript tui.collapse_turn_details
  tui.max_conversation_width tui.mouse_scroll_speed tui.copy_on_select tui.right_click_paste
  tui.screen_reader_detection_done`.split(/\s+/);

/** The terminal interface saves in its own layer, so what stands there is the later choice. */
export function readChoices() {
  /** @type {import("./configuration.mjs").Table} */
  const choices = {};
  for (const stored of [readFile(MAIN_FILE), readFile(TERMINAL_FILE)]) {
    for (const choice of CHOICES) {
      const [name, member] = choice.split(".");
      const value = member ? stored[name]?.[member] : stored[name];
      if (value !== undefined) {
        choices[name] = member ? { ...choices[name], [member]: value } : value;
      }
    }
  }
  return choices;
}

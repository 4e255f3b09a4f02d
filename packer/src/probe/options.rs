//! The options of a probe, which `pack probe` and `pack build` share.

/// How to probe.
#[derive(clap::Args)]
#[group(id = "probe-options")]
pub struct Options {
    /// How the probe confines the agent
    #[arg(long, default_value = "auto", value_parser = ["auto", "namespaces", "landlock", "seatbelt", "none"], ignore_case = true)]
    pub(super) isolation: String,
    /// How long the probe waits for each answer
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    pub(super) timeout: u32,
}

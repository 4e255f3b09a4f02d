use std::{env, process::ExitCode};

fn main() -> ExitCode {
    let program = env::args_os().next().unwrap_or_default();
    if program == acpack_packer::probe::LAUNCHER_NAME {
        return acpack_launcher::main();
    }
    acpack_packer::cli::main()
}

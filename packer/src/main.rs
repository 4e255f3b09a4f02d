use std::{env, process::ExitCode};

fn main() -> ExitCode {
    if env::args_os()
        .next()
        .is_some_and(|name| name == acpack_packer::probe::LAUNCHER_NAME)
    {
        return acpack_launcher::main();
    }
    acpack_packer::cli::main()
}

//! The `tritonia` command.

fn main() -> std::process::ExitCode {
    tritonia::cli::run(std::env::args_os()).into()
}

//! The `tritonia` command.

fn main() -> std::process::ExitCode {
    tritonia::cli::main()
}

//! The `tritonia` command.

fn main() -> std::process::ExitCode {
    tritonia_job::cli::main()
}

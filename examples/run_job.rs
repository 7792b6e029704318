//! Runs a job file on another thread: `cargo run --release --example run_job examples/beam.toml`.

fn main() -> tritonia::Result<()> {
    let path = std::env::args().nth(1).unwrap_or("examples/beam.toml".into());
    let job = tritonia::job::Job::from_file(path)?;
    let report = std::thread::spawn(move || job.run()).join().expect("a job does not panic")?;
    println!("{}", report.metrics());
    assert!(report.ending().is_usable());
    Ok(())
}

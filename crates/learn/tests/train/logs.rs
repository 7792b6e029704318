//! The history as CSV and as TensorBoard events.

use std::fs;
use std::path::{Path, PathBuf};

use tritonia::Result;
use tritonia::loss::{Mae, Mse};
use tritonia::train::{CsvLog, History, TensorBoard, Trainer};

use crate::support::{linear, regression, sgd};

#[test]
fn csv_keeps_names_as_text_and_numbers_exact() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, mut history) = (folder.path().join("history.csv"), History::new());
    history.push([("step", 100.0), ("loss", 0.1 + 0.2)]);
    history.push([("a, \"b\"", 1e-30), ("step", 200.0)]);
    history.write_csv(&path)?;
    let wanted = "step,loss,\"a, \"\"b\"\"\"\n100,0.30000000000000004,\n200,,1e-30\n";
    assert_eq!(fs::read_to_string(path)?, wanted);
    Ok(())
}

/// The bodies of the records of the one file in `directory`.
fn records(directory: &Path) -> Result<Vec<Vec<u8>>> {
    let bytes = fs::read(fs::read_dir(directory)?.next().unwrap()?.path())?;
    let (mut rest, mut bodies) = (bytes.as_slice(), Vec::new());
    while let Some(length) = rest.first_chunk().map(|length| u64::from_le_bytes(*length) as usize) {
        bodies.push(rest[12..][..length].to_vec());
        rest = &rest[16 + length..];
    }
    Ok(bodies)
}

/// It leaves its files in `target/tmp/logs`, for `scripts/check_tensorboard.py`.
#[test]
fn a_resumed_run_logs_each_epoch_once() -> Result<()> {
    let (folder, data) = (tempfile::tempdir()?, regression(8, 0));
    let logs = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("logs");
    let run = |epochs| {
        (Trainer::new(Mse, sgd(0.1)).epochs(epochs).batch_size(4).metric(Mae).validation(&data))
            .checkpoint(folder.path().join("checkpoint"))
            .resume(true)
            .callback(TensorBoard::new(logs.join("events")))
            .callback(CsvLog::new(logs.join("history.csv")))
            .fit(&mut linear(3, 2), &data)
    };
    let names = || -> Result<Vec<_>> {
        fs::read_dir(logs.join("events"))?.map(|entry| Ok(entry?.file_name())).collect()
    };
    run(2)?;
    let earlier = names()?;
    let outcome = run(5)?;
    // A running TensorBoard goes on only to a file with a later name.
    assert!(names()?.len() == 1 && names()? > earlier);

    let csv = fs::read_to_string(logs.join("history.csv"))?;
    assert!(
        csv.starts_with(
            "epoch,step,learning_rate,loss,mae,validation_loss,validation_mae\n1,2,0.1,"
        )
    );
    assert_eq!(csv.lines().count(), 6);
    let records = records(&logs.join("events"))?;
    assert_eq!(records.len(), 7);
    // Field 7, a session's log, with the status that drops the rows of the earlier file.
    assert!(records[1].ends_with(b"\x3a\x02\x08\x01"));
    for (record, loss) in records[2..].iter().zip(outcome.history().column("loss").unwrap()) {
        // The tag as field 1, then the value as field 2.
        let scalar = [b"\x0a\x04loss\x15".as_slice(), &(*loss as f32).to_le_bytes()].concat();
        assert!(record.windows(scalar.len()).any(|window| window == scalar));
    }
    Ok(())
}

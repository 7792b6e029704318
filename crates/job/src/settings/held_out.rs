//! The keys `validation` and `test` of `[data]`, for arrays and frames alike.

use tritonia_core::Result;

use super::{Content, Entry, Section};

/// When the keys of a split have no use.
pub const WITHOUT_SHARE: &str = "unless `validation` or `test` is a share";

pub enum HeldOut<Files> {
    /// A share of all the samples in `[data]`.
    Share(f64, Entry),
    Files(Files),
}

impl<Files> HeldOut<Files> {
    /// The test set and then validation, so that the first stays the same whatever is done about the
    /// second. `files` gives nothing for a value that is not `what` it reads. If the job
    /// `has_usual_share` for validation, `false` turns that off.
    pub fn read_both(
        table: &Section,
        (what, has_usual_share): (&str, bool),
        files: impl Fn(&Entry) -> Option<Result<Files>>,
    ) -> Result<[Option<Self>; 2]> {
        let read = |entry: &Entry| match (&entry.value, files(entry)) {
            (&Content::Float(share), _) if share > 0.0 && share < 1.0 => {
                Ok(Self::Share(share, entry.clone()))
            }
            (_, Some(files)) => files.map(Self::Files),
            _ => Err(entry.expected(format_args!("a share between 0 and 1, or {what}"))),
        };
        let [validation, test] = ["validation", "test"].map(|key| table.child(key));
        let takes_usual = has_usual_share && validation.is_none();
        let is_off = |own: &&Entry| has_usual_share && matches!(own.value, Content::Flag(false));
        let validation = validation.filter(|own| !is_off(own)).map(read).transpose()?;
        let test = test.map(read).transpose()?;
        let has_share = [&test, &validation].iter().any(|own| matches!(own, Some(Self::Share(..))));
        let is_unused = has_usual_share && !has_share && !takes_usual;
        table
            .exclude_if(is_unused, &["groups", "split_seed"], WITHOUT_SHARE)
            .map(|()| [test, validation])
    }
}

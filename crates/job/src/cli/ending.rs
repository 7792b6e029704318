//! How the ending of a run is told: by name, by exit status and in words.

use tritonia_learn::train::Ending;

/// Each with its exit status. 1 is for an error, and 2 for a wrong flag.
const ENDINGS: [(Ending, &str, u8); 6] = [
    (Ending::Completed, "completed", 0),
    (Ending::StoppedEarly, "stopped_early", 0),
    (Ending::Stalled, "stalled", 0),
    (Ending::Interrupted, "interrupted", 3),
    (Ending::Diverged, "diverged", 4),
    (Ending::Unconverged, "unconverged", 5),
];

fn entry(ending: Ending) -> (Ending, &'static str, u8) {
    ENDINGS.into_iter().find(|&(own, ..)| own == ending).expect("every ending is listed")
}

pub fn name(ending: Ending) -> &'static str {
    entry(ending).1
}

pub fn named(name: &str) -> Option<Ending> {
    ENDINGS.into_iter().find(|&(_, own, _)| own == name).map(|(ending, ..)| ending)
}

pub fn status(ending: Ending) -> u8 {
    entry(ending).2
}

pub fn is_usable(ending: Ending) -> bool {
    status(ending) == 0
}

/// Whether the run has come to its end, with a result that cannot be used.
pub fn has_failed(ending: Ending) -> bool {
    !is_usable(ending) && ending != Ending::Interrupted
}

/// What to tell the user of a result that cannot be used. `stopper` is what has asked for a stop.
pub fn words(ending: Ending, stopper: &str, has_checkpoint: bool) -> Option<String> {
    Some(match ending {
        Ending::Interrupted if has_checkpoint => format!(
            "Stopped by {stopper}: the run is interrupted, with the model saved. Pass --resume to \
             go on."
        ),
        Ending::Interrupted => {
            format!("Stopped by {stopper}: the run is interrupted, with its result so far saved.")
        }
        Ending::Diverged => "The run has diverged, so its result cannot be used. Lower the \
                             learning rate, or scale the data."
            .into(),
        Ending::Unconverged => "The run is unconverged: its equations or conditions are not met, \
                                so its result cannot be trusted."
            .into(),
        _ => return None,
    })
}

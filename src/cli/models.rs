//! `tritonia predict`, `select`, `grad` and `inspect`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::job::{self, Derivative, Prediction, Predictor};

use super::arguments::{Feeding, Grad, Inspect, Layout, Picks, Predict, Select};
use super::printing::say;

pub fn predict(arguments: &Predict) -> Result<()> {
    let Predict {
        model,
        inputs,
        out,
        expression,
        grid,
        at,
        coordinates,
        feeding,
        id,
        steps,
        start,
    } = arguments;
    let predictor = feeding.predictor(model)?.expressions(expression).destinations(out);
    let predictor = predictor.grid(grid.iter().copied()).coordinates(*coordinates);
    let predictor = at.iter().fold(predictor, |all, (name, value)| all.at(name, *value));
    let predictor = id.iter().fold(predictor, Predictor::id);
    let predictor = steps.iter().fold(predictor, |own, &steps| own.rollout(steps, *start));
    save(&predictor.predict(inputs)?, out)
}

pub fn select(Select { model, inputs, out, count, one_in }: &Select) -> Result<()> {
    let picked = Predictor::load(model)?.destinations([out]).select(inputs, *count, *one_in)?;
    save(&picked, std::slice::from_ref(out))?;
    say(format!("{} frames are in {}", picked.frames().len(), out.display()))
}

pub fn grad(arguments: &Grad) -> Result<()> {
    let mut derivative = arguments.along.iter().fold(Derivative::new(), Derivative::along);
    if let Some(path) = &arguments.upstream {
        derivative = derivative.upstream(path);
    }
    if let Some(output) = &arguments.of {
        derivative = derivative.of(output);
    }
    if let Some(input) = &arguments.by {
        derivative = derivative.by(input);
    }
    let predictor = arguments.feeding.predictor(&arguments.model)?.destinations([&arguments.out]);
    save(&predictor.grad(&arguments.inputs, &derivative)?, std::slice::from_ref(&arguments.out))
}

pub fn inspect(Inspect { file, json, layout }: &Inspect) -> Result<()> {
    let found = job::inspect(file, &layout.for_library())?;
    say(if *json { found.to_json() } else { found.text()? })
}

fn save(prediction: &Prediction, out: &[PathBuf]) -> Result<()> {
    prediction.save(out)?;
    for warning in prediction.warnings() {
        // The results are written, whether or not anyone reads this.
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
    Ok(())
}

impl Feeding {
    fn predictor(&self, model: &Path) -> Result<Predictor> {
        let samples = self.batch_size.unwrap_or(0) as usize;
        Ok(Predictor::load(model)?.picks(self.picks.for_library()).batch_size(samples))
    }
}

impl Picks {
    pub fn for_library(&self) -> job::Picks {
        let picks = self.array.iter().fold(self.layout.for_library(), job::Picks::array);
        self.columns.iter().fold(picks, job::Picks::columns)
    }
}

impl Layout {
    fn for_library(&self) -> job::Picks {
        job::Picks::new().header(self.header).decimal_comma(self.decimal_comma)
    }
}

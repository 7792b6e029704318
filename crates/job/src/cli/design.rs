//! A job that looks for the input which gives a wanted output.

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::formats::write_array;
use tritonia_learn::loss::Loss;
use tritonia_learn::nn::Summary;
use tritonia_learn::train::{Ending, History, InverseDesign};

use super::job::{Common, DesignPlan, Length, Loaded};
use super::results::{Results, ending_metrics};
use super::run_files::{CHECKPOINT, DESIGN, PREDICTION};
use super::say;
use super::train::Destination;

pub fn run(common: &Common, plan: &DesignPlan, destination: &Destination) -> Result<()> {
    ensure!(destination.ranks.size() == 1, "inverse design runs on one rank: leave out mpirun");
    let Loaded::File(program) = common.model.load(common.dtype)? else {
        bail!("inverse design needs a trained model: set `model.file`");
    };
    let (signature, given) = (program.inputs(), 1 + plan.fixed_inputs.len());
    let wanted = signature.len();
    ensure!(
        wanted == given,
        "the model has {wanted} inputs, but `start` and `fixed_inputs` are {given}"
    );
    plan.follow(&program)?;
    let inputs = [&plan.start].into_iter().chain(&plan.fixed_inputs).zip(signature);
    let inputs = inputs.map(|(values, input)| values.tensor(input.dtype(), input.shape().len()));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let predict = |x: &Tensor| {
        let outputs = program.run(&[std::slice::from_ref(x), &inputs[1..]].concat())?;
        outputs
            .into_iter()
            .next()
            .ok_or_else(|| tritonia_core::Error::new("the model has no output"))
    };
    let first = predict(&inputs[0]).map_err(|error| error.within("`inverse_design.start`"))?;
    let target = plan.target.tensor(first.dtype(), first.rank())?;
    let dtype = inputs[0].dtype();
    let [lower, upper] =
        [(&plan.lower, f64::NEG_INFINITY), (&plan.upper, f64::INFINITY)].map(|(bound, open)| {
            bound.as_ref().map_or(Ok(Tensor::scalar(open, dtype)), |bound| bound.tensor(dtype, 0))
        });
    if destination.dry_run {
        return say(Summary::of(&program));
    }

    let checkpoint = destination.folder.join(CHECKPOINT);
    ensure!(
        !destination.resume || !checkpoint.exists(),
        "{} is from a training run: choose another --out",
        checkpoint.display()
    );
    let results = Results::open(&destination.folder, &destination.ranks)?;
    let (factor, loss) = &plan.loss;
    let (bounded, lower, upper) = (plan.lower.is_some() || plan.upper.is_some(), lower?, upper?);
    let (mut best, mut lowest, mut losses) = (inputs[0].clone(), f64::NAN, Vec::new());
    let (stop, mut ending, mut stall) = (destination.stop()?, Ending::Completed, None);
    for stage in &common.stages {
        let optimiser = stage.optimiser(Length { epochs: None, steps: stage.length as u64 })?;
        let mut search = InverseDesign::new(optimiser, stage.length).stop(stop.clone());
        if bounded {
            search = search.bounds(lower.clone(), upper.clone());
        }
        let design = search
            .minimise_to_any_ending(&best, |x| Ok(loss.mean(&predict(x)?, &target)? * *factor))?;
        losses.extend(&design.losses()[losses.len().min(1)..]);
        (best, lowest) = (design.input().clone(), design.loss());
        (ending, stall) = (design.ending(), design.stall());
        if ending == Ending::Interrupted {
            break;
        }
    }
    let mut history = History::new();
    for (step, &loss) in losses.iter().enumerate() {
        history.push([("step", step as f64), ("loss", loss)]);
    }
    write_array(results.path(DESIGN), &best)?;
    write_array(results.path(PREDICTION), &predict(&best)?)?;
    results.write_history(&history)?;
    let steps = losses.len() - 1;
    let mut metrics = ending_metrics(ending, stall);
    metrics.extend([("steps".into(), steps.into()), ("loss".into(), lowest.into())]);
    results.finish_at(ending, metrics)
}

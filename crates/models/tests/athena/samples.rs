//! Files that athena itself wrote, with its predictions. They are read from the folder that
//! `TRITONIA_SHARED` names.

use std::path::{Path, PathBuf};

use tritonia::formats::{ReadOptions, load_athena_with_state, read_array};
use tritonia::{DType, Program, Result, Tensor};

use crate::support::values;

fn models() -> PathBuf {
    Path::new(&std::env::var_os("TRITONIA_SHARED").unwrap()).join("athena/models")
}

fn array(path: PathBuf) -> Result<Tensor> {
    read_array(path, &ReadOptions::new())
}

#[track_caller]
fn assert_agree(found: &Tensor, expected: &Tensor, case: &Path) {
    assert_eq!(found.shape(), expected.shape(), "{}", case.display());
    for (found, expected) in values(found).into_iter().zip(values(expected)) {
        assert!((found - expected).abs() <= 1e-4, "{}: {found} is not {expected}", case.display());
    }
}

#[tritonia_testing::shared_test]
fn every_sample_predicts_what_athena_did() -> Result<()> {
    let models = models();
    let (mut read, mut refused) = (0, 0);
    for entry in models.read_dir()? {
        let case = entry?.path();
        let present = |names: &[&str]| -> Vec<_> {
            names.iter().map(|name| case.join(name)).filter(|path| path.exists()).collect()
        };
        let inputs = present(&["input.npy", "edge_index.npy", "edge_features.npy"]);
        let inputs = inputs.into_iter().map(array).collect::<Result<Vec<_>>>()?;
        let expected = array(case.join("expected.npy"))?;
        for model in present(&["model.txt", "model.json"]) {
            assert_agree(&Program::load(&model)?.run(&inputs)?[0], &expected, &model);
            read += 1;
        }
        for model in present(&["incomplete.json"]) {
            let message = Program::load(&model).unwrap_err().to_string();
            assert!(message.contains("does not store"), "{message}");
            refused += 1;
        }
    }
    assert!(read >= 38 + 15 && refused >= 3, "only {read} files were read and {refused} refused");
    Ok(())
}

#[tritonia_testing::shared_test]
fn the_recurrent_sample_steps_as_athena_did() -> Result<()> {
    let case = models().join("recurrent");
    let network = load_athena_with_state(case.join("model.txt"))?;
    let inputs = array(case.join("input_steps.npy"))?;
    let expected = array(case.join("expected_steps.npy"))?;
    let mut state = Tensor::zeros([inputs.shape()[1], network.inputs()[1].shape()[1]], DType::F32);
    for step in 0..inputs.shape()[0] as isize {
        let outputs = network.run(&[inputs.at(0, step), state])?;
        assert_agree(&outputs[0], &expected.at(0, step), &case);
        state = outputs[1].clone();
    }
    Ok(())
}

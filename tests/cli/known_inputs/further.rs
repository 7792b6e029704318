//! Training a saved model further.

use tritonia::Tensor;

use super::{MODEL, stored, table, trained, with_tables};
use crate::folder::{Folder, assert_close};

const FURTHER: &str = "model={file='run/model.safetensors'}";
const HELD_OUT: &str = "data.validation={inputs={},targets={}}";
const PLAIN: &str = "data.inputs={file='x.csv'} data.targets={file='y.csv'}";

#[test]
fn a_model_keeps_its_scalings_once_and_its_loss_in_their_units() {
    let folder = with_tables();
    let scalings = [
        ("f64", "'standard'"),
        ("f32", "{kind='range',joint=true}"),
        ("f32", "{kind='standard',log_shift=0.1}"),
        ("f64", "'log'"),
        ("f32", "{kind='fixed',offset=0.3,scale=700}"),
    ];
    for (dtype, scaling) in scalings {
        let own = format!("data.inputs.scaling={scaling} data.targets.scaling={scaling}");
        let common = format!("dtype={dtype} {HELD_OUT} optimiser.kind=sgd train.shuffle=false");
        folder.train("run", &format!("{common} {own} train.epochs=2"));
        // Plain descent has no state, so two runs are one of their joint length.
        folder.train("whole", &format!("{common} {own} train.epochs=5"));
        let expected = folder.result("predict whole/model.safetensors x.csv");
        for keys in [&own, PLAIN] {
            folder.train("more", &format!("{common} {FURTHER} {keys}"));
            for name in ["loss", "validation_loss", "validation_mae"] {
                let ratio = folder.metric("more", name) / folder.metric("whole", name);
                assert!((ratio - 1.0).abs() < 1e-4, "{scaling}, {keys}: {name} is off by {ratio}");
            }
            assert_close(
                &folder.result("predict more/model.safetensors swapped.csv"),
                &expected,
                1e-2,
            );
            assert_eq!(folder.model("more").state().count(), folder.model("run").state().count());
        }
    }
}

#[test]
fn other_data_does_not_move_the_scalings_and_widens_the_ranges() {
    let folder = with_tables();
    folder.train("run", "dtype=f32 data.inputs.dtype=f64");
    folder.write("hot.csv", table("T,p", |p, t| format!("{},{p}", t + 500.0)));
    let before = folder.warned(&format!("predict {MODEL} hot.csv"), &["40 of 40"]);
    let settings = "dtype=f32 data.inputs.file=hot.csv optimiser.learning_rate=0";
    folder.train("more", &format!("{FURTHER} {settings}"));
    assert_close(&folder.result("predict more/model.safetensors hot.csv"), &before, 0.0);
    folder.result("predict more/model.safetensors x.csv");
    folder.refuses("predict more/model.safetensors pascal.csv -o y.npy", &["`p [bar]`"]);
}

#[test]
fn a_stored_model_goes_on_in_its_scaled_units() {
    let folder = Folder::with_job(stored("trainer.toml"));
    folder.write("table.csv", stored("table.csv"));
    folder.write(MODEL, stored("trainer/model.safetensors"));
    folder.run("convert table.csv y.npy --columns yield");
    let y = folder.array("y.npy");
    let common = format!(
        "{FURTHER} train.epochs=1 optimiser.learning_rate=0 data.test={{inputs={{}},targets={{}}}}"
    );
    let plain = "data.inputs={file='table.csv',columns=[1,2]} data.targets={file='table.csv',columns='yield'}";
    for keys in ["", plain] {
        folder.train("more", &format!("{common} {keys}"));
        assert_eq!(folder.model("more").state().count(), folder.model("run").state().count());
        let error = folder.result("predict more/model.safetensors table.csv") - &y;
        let scale = folder.parameter("run", "captured.2");
        let loss = Tensor::scalar(folder.metric("more", "test_loss"), error.dtype());
        assert_close(&loss, &(error / scale).square().mean(), 1e-12);
    }
    let setting = format!("{common} data.targets.scaling=log");
    folder.refuses_settings(&setting, &["`data.targets.scaling`", "another"]);
}

#[test]
fn further_training_resumes() {
    let folder = trained();
    folder.train("whole", &format!("{FURTHER} train.epochs=4"));
    folder.train("parts", &format!("{FURTHER} train.epochs=2"));
    folder
        .run(&format!("train job.toml --out parts --resume --set {FURTHER} --set train.epochs=4"));
    assert!(folder.bytes("parts/model.safetensors") == folder.bytes("whole/model.safetensors"));
}

#[test]
fn an_export_of_the_model_is_not_scaled_twice() {
    let folder = with_tables();
    for scaling in ["standard", "log"] {
        let own = format!("{HELD_OUT} data.targets.scaling={scaling}");
        folder.train("run", &own);
        folder.run(&format!("convert {MODEL} model.onnx"));
        for keys in ["", PLAIN] {
            let export = "model={file='model.onnx'} optimiser.learning_rate=0";
            folder.train("more", &format!("{own} {keys} {export}"));
            for name in ["validation_loss", "validation_mae"] {
                let ratio = folder.metric("more", name) / folder.metric("run", name);
                assert!((ratio - 1.0).abs() < 1e-9, "{scaling}, {keys}: {name} is off by {ratio}");
            }
        }
    }
}

#[test]
fn what_contradicts_the_model_is_refused() {
    let folder = with_tables();
    folder.train("run", HELD_OUT);
    let still = format!("{FURTHER} {HELD_OUT} optimiser.learning_rate=0");
    for columns in ["", "data.inputs.columns=[1,2]", "data.inputs.columns=['T','p']"] {
        folder.train("more", &format!("{still} data.inputs.file=swapped.csv {columns}"));
        assert_eq!(folder.metric("more", "validation_mae"), folder.metric("run", "validation_mae"));
    }
    folder.write("other.csv", table("rate [1/h],yield [%]", |p, t| format!("{p},{t}")));
    folder.train(
        "more",
        &format!("{FURTHER} data.targets.file=other.csv data.targets.columns=yield"),
    );
    let refuses = |settings: &str, parts: &[&str]| {
        folder.refuses_settings(&format!("{FURTHER} {settings}"), parts);
    };
    refuses("data.inputs.file=pascal.csv", &["pascal.csv", "`p [bar]`"]);
    refuses("data.targets.file=other.csv", &["other.csv", "`rate [1/s]`"]);
    refuses("data.inputs.scaling=range", &["`data.inputs.scaling`", "(standard)"]);
    refuses("data.targets.scaling.log=true", &["`data.targets.scaling`"]);
    refuses("data.inputs.name=state", &["`data.inputs.name`", "\"input\""]);
    folder.train("run", PLAIN);
    refuses("", &["`data.inputs.scaling`", "no scaling"]);

    folder.write("x.csv", table("metal", |p, _| if p < 1.5 { "tin" } else { "iron" }.into()));
    let metals = |list| format!("data.inputs={{file='x.csv',columns='metal',categories={list}}}");
    folder.train("run", &metals("['tin','iron']"));
    refuses(&metals("['iron','tin']"), &[r#"["tin", "iron"]"#]);
}

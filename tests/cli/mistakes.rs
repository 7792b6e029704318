//! A mistake in a job is one message, which names the cause and the place.

use tritonia::Tensor;

use crate::folder::{Folder, JOB, random};

#[test]
fn a_fault_in_the_file_is_given_with_its_line() {
    let folder = Folder::with_regression();
    let cases: [(_, _, &[_]); 15] = [
        ("\"mse\"", "\u{201c}mse\u{201d}", &["line 11", "U+201C"]),
        (
            "learning_rate",
            "learnig_rate",
            &["line 16", "`optimiser.learnig_rate`", "mean `learning_rate`"],
        ),
        ("[optimiser]", "[optimizer]", &["line 14", "mean `optimiser`"]),
        ("[data]", "[dta]", &["line 2", "mean `data`"]),
        ("outputs = 8", "ouputs = 8", &["line 7", "`model.layers.0.ouputs`", "mean `outputs`"]),
        (", outputs = 1", "", &["line 8", "`model.layers.1.outputs` is missing"]),
        ("\"tanh\"", "\"tahn\"", &["line 7", "mean `tanh`"]),
        ("epochs = 3", "rounds = 3", &["line 12", "epochs, batch_size"]),
        ("epochs = 3", "epochs = \"three\"", &["line 12", "whole number"]),
        ("epochs = 3", "epochs = 3\nEpochs = 4", &["line 13", "twice"]),
        ("batch_size = 8", "batch_size = 0", &["line 13", "1 or more"]),
        ("0.01", "0,01", &["line 16", "learning_rate = 0,01"]),
        ("kind = \"adam\"", "kind = \"adam\"\nmomentum = 0.9", &["line 16", "unknown key"]),
        ("outputs = 1", "outputs = 1, from = \"inptu\"", &["line 8", "mean `input`"]),
        (
            "\"linear\", outputs = 1",
            "\"conv\", size = 3, outputs = 1",
            &["line 8", "channels", "[8, 8]"],
        ),
    ];
    for (right, wrong, parts) in cases {
        folder.write("job.toml", JOB.replace(right, wrong));
        folder.refuses("train job.toml", &[&["job.toml"], parts].concat());
    }
    assert!(!folder.path("runs").exists());
}

#[test]
fn a_fault_in_a_setting_is_given_with_the_setting() {
    let folder = Folder::with_regression();
    let cases: [(_, &[_]); 8] = [
        ("train.epoch=2", &["mean `epochs`"]),
        ("epochs", &["KEY=VALUE"]),
        ("model.layers.2.outputs=4", &["2 items"]),
        ("train.metrics=[mae", &["TOML"]),
        ("optimiser.learning_rate=-1", &["from 0 up"]),
        ("data.validation=20", &["between 0 and 1"]),
        ("data.inputs=absent.npy", &["absent.npy"]),
        ("model.freeze=7", &["string"]),
    ];
    for (setting, parts) in cases {
        folder.refuses(&format!("train job.toml --set {setting}"), &[&[setting], parts].concat());
    }
    folder.refuses("train absent.toml", &["absent.toml"]);
}

#[test]
fn bad_data_is_named() {
    let folder = Folder::with_regression();
    folder.save("short.npy", &random(0, [39, 1]));
    folder.save("wide.npy", &random(0, [40, 2]));
    folder.write("cut.npy", &folder.bytes("y.npy")[..200]);
    let mut values = vec![1.0; 40];
    values[17] = f64::NAN;
    folder.save("holed.npy", &Tensor::vector(&values));
    values[17] = 5.0;
    folder.save("labels.npy", &Tensor::vector(&values));
    let cases: [(_, &[_]); 5] = [
        ("short.npy", &["short.npy", "39", "40"]),
        ("wide.npy", &["shape"]),
        ("cut.npy", &["cut.npy"]),
        ("holed.npy", &["sample 17", "NaN"]),
        (
            "labels.npy --set train.loss=cross_entropy --set model.layers.1.outputs=3",
            &["sample 17", "label 5"],
        ),
    ];
    for (targets, parts) in cases {
        folder.refuses(&format!("train job.toml --set data.targets={targets}"), parts);
    }
    let test = "data.test={inputs='wide.npy',targets='y.npy'}";
    folder.refuses(&format!("train job.toml --set {test}"), &["`data.test`", "[batch, 3]"]);
    // None of these counts as an earlier run.
    folder.run("train job.toml");
}

#[test]
fn a_job_as_people_save_it_gives_the_same_model() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out clean");
    let shouted = JOB.to_uppercase().replace("X.NPY", "x.npy").replace("Y.NPY", "y.npy");
    let utf16 = [0xfeff].into_iter().chain(JOB.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 3] =
        [format!("\u{feff}{}", JOB.replace('\n', "\r\n")).into(), shouted.into(), utf16];
    for form in forms {
        folder.write("job.toml", form);
        folder.run("train job.toml --out other --overwrite");
        assert!(folder.bytes("other/model.safetensors") == folder.bytes("clean/model.safetensors"));
    }
}

#[cfg(not(feature = "mpi"))]
#[test]
fn without_mpi_one_of_several_processes_says_so_and_stops() {
    let folder = Folder::with_regression();
    let run = |line, variable, count| folder.command(line).env(variable, count).output().unwrap();
    for variable in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"] {
        let output = run("train job.toml --out run", variable, "4");
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("built without MPI"));
        assert!(!folder.path("run").exists());
    }
    assert!(run("train job.toml --out only", "PMI_SIZE", "1").status.success());
    assert!(run("train job.toml --out own --no-mpi", "PMI_SIZE", "4").status.success());
}

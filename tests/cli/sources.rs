//! The keys of `[data]`, and that `predict` takes the same raw files.

use tritonia::Tensor;

use crate::folder::{Folder, assert_close, random};

#[test]
fn columns_and_scalings_are_stored_with_the_model() {
    let folder = Folder::new();
    let rows = (1..=20).map(|n| format!("run{n},{},{}\n", 1e5 + f64::from(n), 2f64.powi(n)));
    folder.write("job/table.csv", "name,pressure,rate\n".to_owned() + &rows.collect::<String>());
    folder.write(
        "job/job.toml",
        r#"dtype = "f64"
        [data]
        inputs = { file = "table.csv", columns = ["pressure"], scaling = "standard" }
        targets = { file = "table.csv", columns = [3], scaling = { kind = "range", log = true } }
        [model]
        layers = [{ kind = "linear", outputs = 1 }]
        [train]
        epochs = 40
        [optimiser]
        kind = "sgd"
        learning_rate = 0.4"#,
    );
    folder.run("train job/job.toml");
    folder.run("predict runs/job/model.safetensors job/table.csv -o all.csv");
    assert_close(&folder.array("all.csv").at(0, 9), &Tensor::vector(&[1024.0]), 1e-6);

    folder.save("bare.npy", &Tensor::matrix(&[[1e5 + 3.0]]));
    folder.run("predict runs/job/model.safetensors bare.npy -o rate.npy");
    assert_close(&folder.array("rate.npy"), &Tensor::matrix(&[[8.0]]), 1e-8);
    folder.run("grad runs/job/model.safetensors bare.npy -o slope.npy");
    assert_close(&folder.array("slope.npy"), &Tensor::matrix(&[[8.0 * 2f64.ln()]]), 1e-8);
}

#[test]
fn one_table_gives_several_inputs_and_words_become_categories() {
    let folder = Folder::with_job(
        r#"dtype = "f64"
        [data]
        inputs = [
            { file = "table.csv", columns = "rate", scaling = { kind = "standard", log = true } },
            { file = "table.csv", columns = "alloy", categories = ["tin", "iron", "A 36"] },
        ]
        targets = { file = "table.csv", columns = "strength" }
        [model]
        layers = [{ kind = "concat", from = ["input_0", "input_1"] }, { kind = "linear", outputs = 1 }]
        [optimiser]
        kind = "bfgs"
        epochs = 50"#,
    );
    let alloys = [("iron", 1.0), ("A 36", -2.0), ("tin", 0.5)].into_iter().cycle();
    let rows = (1..=18).zip(alloys).map(|(n, (alloy, offset))| {
        format!("{alloy},{},{}\n", 2f64.powi(n), offset + f64::from(n))
    });
    folder.write("table.csv", "alloy,rate,strength\n".to_owned() + &rows.collect::<String>());
    folder.run("train job.toml --out run");
    folder.write("new.csv", "rate,alloy\n32,A 36\n8,tin\n");
    assert_close(&folder.predict("new.csv"), &Tensor::matrix(&[[3.0], [3.5]]), 1e-6);

    folder.write("new.csv", "rate,alloy\n32,iron\n8,lead\n");
    let causes = ["new.csv", "sample 1", "`lead`", "tin"];
    folder.refuses("predict run/model.safetensors new.csv -o y.npy", &causes);
    folder.refuses_settings("data.inputs.1.columns=[1,2]", &["one column"]);
    folder.refuses_settings("data.inputs.1.categories.0=iron", &["twice"]);
}

#[test]
fn splits_keep_groups_whole() {
    let folder = Folder::with_job(
        r#"[data]
        inputs = { file = "table.csv", columns = "x" }
        targets = { file = "table.csv", columns = "y" }
        groups = { file = "table.csv", columns = "cell" }
        validation = 0.25
        test = 0.25
        [model]
        layers = { kind = "linear", outputs = 1, bias = false }
        [train]
        loss = "mae""#,
    );
    // The model gives 0, so a part's mean absolute error is the mean of its targets.
    let rows = (0..20).map(|n| format!("cell {},0,{}\n", n % 4, 10i32.pow(n % 4)));
    folder.write("table.csv", "cell,x,y\n".to_owned() + &rows.collect::<String>());
    folder.run("train job.toml --out run");
    let [training, validation, test] =
        ["loss", "validation_loss", "test_loss"].map(|name| folder.metric("run", name));
    assert!([validation, test].iter().all(|mean| [1.0, 10.0, 100.0, 1000.0].contains(mean)));
    assert_eq!(2.0 * training + validation + test, 1111.0);
}

#[test]
fn grids_of_unequal_sizes_come_from_a_pattern_or_a_list() {
    let folder = Folder::with_job(
        r#"[data]
        inputs = "grid*.npy"
        targets = { file = "list.csv", columns = "target" }
        memory_gb = 0
        [model]
        layers = [{ kind = "conv", outputs = 1, size = 1, bias = false }, "global_avg_pool", "flatten"]
        [train]
        epochs = 20
        [optimiser]
        kind = "sgd"
        learning_rate = 0.3"#,
    );
    let grids: Vec<_> =
        (0..12).map(|n| random(n, [1, 3 + n as usize % 3, 4]) + n as f64 / 6.0).collect();
    let means = Tensor::stack(&grids.iter().map(Tensor::mean).collect::<Vec<_>>(), 0).unsqueeze(1);
    let mut list = String::from("file,target\n");
    for (n, grid) in grids.iter().enumerate() {
        folder.save(&format!("grid{n}.npy"), grid);
        list += &format!("grid{n}.npy,{}\n", 3.0 * grid.mean().item().unwrap());
    }
    folder.write("list.csv", list);
    folder.run("train job.toml --out pattern");
    folder.train("list", "data.inputs={file='list.csv',files_in_column='file'}");
    for (run, inputs, rows) in [
        ("pattern", "grid*.npy", 0..12),
        ("list", "list.csv", 0..12),
        ("list", "grid4.npy", 4..5),
        ("pattern", "grid1.npy grid2.npy", 1..3),
    ] {
        folder.run(&format!("predict {run}/model.safetensors {inputs} -o y.npy"));
        assert_close(&folder.array("y.npy"), &(3.0 * means.slice(0, rows)), 1e-4);
    }
}

#[test]
fn a_mapped_file_trains_as_one_in_memory() {
    let folder = Folder::with_regression();
    folder.run("train job.toml --out memory");
    folder.run("train job.toml --out mapped --set data.memory_gb=0");
    assert!(folder.bytes("mapped/model.safetensors") == folder.bytes("memory/model.safetensors"));
}

#[test]
fn the_fashion_mnist_job_runs_on_idx_files() {
    let folder = Folder::new();
    let pixels = (0..6 * 28 * 28).map(|n| (n * 7 % 256) as u8);
    let header = [0x803u32, 6, 28, 28].into_iter().flat_map(u32::to_be_bytes);
    let (images, labels) =
        (header.chain(pixels).collect::<Vec<_>>(), [0, 0, 8, 1, 0, 0, 0, 6, 9, 0, 3, 3, 1, 5]);
    for part in ["train", "t10k"] {
        folder.write(&format!("{part}-images-idx3-ubyte"), &images);
        folder.write(&format!("{part}-labels-idx1-ubyte"), labels);
    }
    let job = include_str!("../../examples/fashion_mnist.toml");
    folder.write(
        "job.toml",
        job.replace("/usr/share/datasets/fashion-mnist/", "").replace(".gz", ""),
    );
    folder.run("train job.toml --out run --set train.epochs=2");
    let guesses = folder.predict("t10k-images-idx3-ubyte").arg_max(1).to_vec::<i64>().unwrap();
    let right =
        guesses.iter().zip(&labels[8..]).filter(|(guess, label)| **guess == i64::from(**label));
    assert_eq!(folder.metric("run", "test_accuracy"), right.count() as f64 / 6.0);
}

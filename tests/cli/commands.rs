//! `predict`, `grad`, `convert`, `inspect` and `--help`, on models whose results are known.

use serde_json::{Value, json};
use tritonia::{DType, Input, Program, Tensor};

use crate::folder::{Folder, assert_close, random};

/// With `x.npy`, `[5, 3]`, and `cube.safetensors`, which gives `x^3`.
fn with_cube() -> (Folder, Tensor) {
    let (folder, x) = (Folder::new(), random(1, [5, 3]));
    let input = Input::new("x", [2, 3], DType::F64).free(0, "batch");
    let cube = Program::trace_with(&(), &[input], |_, x, _| Ok(vec![x[0].pow(3)])).unwrap();
    cube.save(folder.path("cube.safetensors")).unwrap();
    folder.save("x.npy", &x);
    (folder, x)
}

/// With `pair.safetensors`, which takes f32 values and i64 rows, and gives those rows and their sum.
fn with_pair() -> Folder {
    let folder = Folder::new();
    let inputs = [
        Input::new("rows", [2], DType::I64).free(0, "picks"),
        Input::new("values", [3, 2], DType::F32),
    ];
    let pair = Program::trace_with(&(), &inputs, |_, x, _| {
        let picked = x[1].take(0, &x[0]);
        Ok(vec![picked.clone(), picked.square().sum()])
    });
    let pair = pair.unwrap().name_outputs(["picked", "total"]).unwrap();
    pair.save(folder.path("pair.safetensors")).unwrap();
    folder.write("values.csv", "a,b\n1,2\n3,4\n5,6\n");
    folder.save("rows.npy", &Tensor::vector(&[2.0, 0.0]));
    folder
}

#[test]
fn predict_writes_npy_and_csv_whole_or_in_batches() {
    let (folder, x) = with_cube();
    for (out, flags) in [("y.npy", ""), ("y.csv", "--threads 2"), ("y.npy", "--batch-size 2")] {
        folder.run(&format!("predict cube.safetensors x.npy -o {out} {flags}"));
        assert_close(&folder.array(out), &(&x * &x * &x), 1e-14);
    }
}

#[test]
fn predict_casts_each_input_and_keeps_scalar_and_empty_outputs() {
    let folder = with_pair();
    folder.run("predict pair.safetensors rows.npy values.csv -o picked.npy -o total.npy");
    assert_eq!(folder.array("picked.npy").to_vec::<f32>().unwrap(), [5.0, 6.0, 1.0, 2.0]);
    assert_close(&folder.array("total.npy"), &Tensor::scalar(66.0, DType::F32), 0.0);

    folder.save("rows.npy", &Tensor::vector::<i64>(&[]));
    assert_eq!(folder.result("predict pair.safetensors rows.npy values.csv").shape(), [0, 2]);
}

#[test]
fn grad_gives_three_orders_of_a_cube() {
    let (folder, x) = with_cube();
    let [w, u, v] = [2, 3, 4].map(|seed| random(seed, [5, 3]));
    [("w.npy", &w), ("u.npy", &u), ("v.npy", &v)]
        .iter()
        .for_each(|(name, all)| folder.save(name, all));
    folder.save("row.npy", &w.at(0, 0));
    let cases = [
        ("", 3.0 * x.square()),
        ("--upstream w.npy", 3.0 * x.square() * &w),
        ("--upstream row.npy", 3.0 * x.square() * w.at(0, 0)),
        ("--upstream w.npy --along u.npy", 6.0 * &x * &w * &u),
        ("--along u.npy --along v.npy", 6.0 * &u * &v),
    ];
    for (flags, expected) in cases {
        for batches in ["", "--batch-size 2"] {
            folder.run(&format!("grad cube.safetensors x.npy {flags} {batches} -o g.npy"));
            assert_close(&folder.array("g.npy"), &expected, 1e-13);
        }
    }
}

#[test]
fn grad_takes_any_output_by_any_input() {
    let folder = with_pair();
    let line = "grad pair.safetensors rows.npy values.csv -o g.npy";
    folder.refuses(line, &["rows", "--by"]);
    folder.refuses(&format!("{line} --by value"), &["values"]);
    folder.run(&format!("{line} --by values --of total"));
    assert_eq!(folder.array("g.npy").to_vec::<f32>().unwrap(), [2.0, 4.0, 0.0, 0.0, 10.0, 12.0]);
}

#[test]
fn convert_carries_models_and_data() {
    let (folder, x) = with_cube();
    folder.run("convert cube.safetensors copy.safetensors");
    assert_close(&folder.result("predict copy.safetensors x.npy"), &(&x * &x * &x), 1e-14);
    folder.run("convert cube.safetensors cube.onnx");
    assert!(folder.bytes("cube.onnx").windows(5).any(|word| word == b"batch"));

    folder.write("table.txt", "a b c\n1 2 3\n4 5 6\n");
    folder.run("convert table.txt table.npy --columns c,1");
    assert_eq!(folder.array("table.npy").to_vec::<f64>().unwrap(), [3.0, 1.0, 6.0, 4.0]);
    folder.refuses("convert cube.safetensors cube.npy", &["is a model"]);
    folder.refuses("convert x.npy x.onnx", &["x.npy", "not a model"]);
    folder.refuses("convert x.npy x.mat", &["x.mat", ".npy"]);
}

#[test]
fn inspect_describes_models_and_data() {
    let (folder, _) = with_cube();
    let json = |file| -> Value {
        serde_json::from_str(&folder.run(&format!("inspect {file} --json"))).unwrap()
    };
    assert!(folder.run("inspect cube.safetensors").contains("x: f64[batch, 3]"));
    assert_eq!(json("cube.safetensors")["inputs"][0]["shape"], json!(["batch", 3]));
    assert_eq!(json("x.npy")["shape"], json!([5, 3]));
    folder.write("frames.xyz", "1\n\nH 0 0 0\n2\n\nH 0 0 0\nH 0 0 0.74\n");
    assert_eq!(json("frames.xyz")["frames"], 2);
    folder.write("unnamed", folder.bytes("cube.safetensors"));
    assert_eq!(json("unnamed")["format"], "model");
}

#[test]
fn a_bad_file_leaves_the_last_output_alone() {
    let (folder, _) = with_cube();
    folder.run("predict cube.safetensors x.npy -o y.npy");
    let before = folder.bytes("y.npy");
    folder.save("wide.npy", &random(0, [5, 4]));
    folder.write("cut.npy", &folder.bytes("x.npy")[..150]);
    folder.write("cut.safetensors", &folder.bytes("cube.safetensors")[..100]);
    let cases: [(_, &[_]); 8] = [
        ("predict cube.safetensors wide.npy", &["wide.npy", "[batch, 3]", "[5, 4]"]),
        ("predict cube.safetensors cut.npy", &["cut.npy"]),
        ("predict cube.safetensors absent.npy", &["absent.npy"]),
        ("predict cut.safetensors x.npy", &["cut.safetensors"]),
        ("predict cube.safetensors", &["x: f64[batch, 3]", "got 0"]),
        ("predict cube.safetensors x.npy -o z.npy", &["2 files"]),
        ("grad cube.safetensors x.npy --upstream wide.npy", &["--upstream wide.npy", "[5, 3]"]),
        ("grad cube.safetensors x.npy --along wide.npy", &["--along wide.npy", "[5, 3]"]),
    ];
    cases.iter().for_each(|(line, parts)| folder.refuses(&format!("{line} -o y.npy"), parts));
    folder.refuses("inspect cut.safetensors", &["cut.safetensors"]);
    assert_eq!(folder.bytes("y.npy"), before);
}

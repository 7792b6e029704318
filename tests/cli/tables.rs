//! Tables as solvers and spreadsheets write them.

use std::io::Write;

use tritonia::Tensor;

use crate::folder::{Folder, assert_close, succeeded};

const TABLE: &str = "x,y\n0.5,2\n1,3\n2,5\n3,7\n";

fn piped(folder: &Folder, line: &str, input: impl AsRef<[u8]>) -> String {
    let mut child = folder.spawn(line);
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    succeeded(child.wait_with_output().unwrap())
}

#[test]
fn inspect_and_convert_read_a_pipe() {
    let folder = Folder::with_regression();
    folder.write("table.csv", TABLE);
    folder.run("train job.toml --out run");
    for file in ["table.csv", "x.npy", "run/model.safetensors"] {
        let described = piped(&folder, "inspect /dev/stdin", folder.bytes(file));
        assert_eq!(described, folder.run(&format!("inspect {file}")));
    }
    piped(&folder, "convert /dev/stdin y.npy --columns y", TABLE);
    assert_close(&folder.array("y.npy"), &Tensor::new(&[2., 3., 5., 7.], [4, 1]).unwrap(), 0.0);
}

#[test]
fn a_job_takes_inputs_and_targets_from_one_pipe() {
    let folder = Folder::new();
    let job = r#"
        data.inputs = { file = "table.csv", columns = "x" }
        data.targets = { file = "table.csv", columns = "y" }
        model.layers = [{ kind = "linear", outputs = 1 }]
        train.epochs = 2
    "#;
    folder.write("table.csv", TABLE);
    folder.write("file.toml", job);
    folder.write("pipe.toml", job.replace("table.csv", "/dev/stdin"));
    folder.run("train file.toml --out file");
    piped(&folder, "train pipe.toml --out pipe", TABLE);
    assert_eq!(folder.history("pipe", "loss"), folder.history("file", "loss"));
    folder.run("predict file/model.safetensors table.csv -o file.npy");
    piped(&folder, "predict pipe/model.safetensors /dev/stdin -o pipe.npy", TABLE);
    assert_eq!(folder.bytes("pipe.npy"), folder.bytes("file.npy"));
}

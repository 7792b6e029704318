//! A setting acts, or is refused.

use tritonia::Tensor;

use super::{MODEL, trained};
use crate::folder::{Folder, flags, random};

#[track_caller]
fn refuses(folder: &Folder, settings: &str, cause: &str) {
    folder.refuses(&format!("train job.toml --dry-run{}", flags(settings)), &[cause]);
}

#[test]
fn keys_of_data_and_training_that_cannot_act_are_refused() {
    let folder = Folder::with_regression();
    let cases = [
        ("data.inputs.header=true", "`data.inputs.header`"),
        ("data.targets.decimal_comma=true", "`data.targets.decimal_comma`"),
        ("data.inputs={file='*.csv',files_in_column=1}", "`data.inputs.files_in_column`"),
        ("data.inputs={file='x.csv',categories='a',spacing=1}", "`data.inputs.spacing`"),
        ("data.inputs.scaling={kind='fixed',joint=true}", "`data.inputs.scaling.joint`"),
        ("data.inputs.scaling={kind='log',log=false}", "`data.inputs.scaling.log`"),
        ("data.validation=0.2 data.groups={file='y.npy',spacing=1}", "`data.groups.spacing`"),
        ("data.inputs.array=x", "named arrays"),
        ("data.targets.scaling=standard train.loss=cross_entropy", "`data.targets.scaling`"),
        ("data.inputs=['x.npy','y.npy']", "no layer reads `input_1`"),
        ("optimiser={kind='lbfgs'} train.accumulate=2", "`train.accumulate`"),
        ("optimiser={kind='bfgs'} train.shuffle=true", "`train.shuffle`"),
    ];
    cases.into_iter().for_each(|(settings, cause)| refuses(&folder, settings, cause));
}

#[test]
fn keys_of_layers_that_cannot_act_are_refused() {
    let folder = Folder::with_regression();
    let cases = [
        ("'conv',outputs=1,size=3", "padding_mode='circular'"),
        ("'max_pool',size=2,padding=0", "padding_mode='reflect'"),
        ("'avg_pool',size=2,padding='valid'", "count_padding=false"),
        ("'avg_pool',size=2,padding=1,padding_mode='circular'", "count_padding=false"),
        ("'linear',outputs=1,bias=false", "bias_initialiser='ones'"),
        ("'rms_norm'", "bias_initialiser='ones'"),
        ("'kipf',outputs=1", "bias_initialiser='ones'"),
        ("'instance_norm'", "bias=true"),
        ("'batch_norm',affine=false", "weight_initialiser='zeros'"),
        ("'fourier',outputs=1,modes=2,local=false", "bias=true"),
    ];
    for (layer, key) in cases {
        let cause = format!("`model.layers.0.{}` cannot", key.split('=').next().unwrap());
        refuses(&folder, &format!("model.layers.0={{kind={layer},{key}}}"), &cause);
    }
}

#[test]
fn parts_of_a_graph_act_or_are_refused() {
    let folder = Folder::with_regression();
    folder.save("edges.npy", &Tensor::matrix(&[[0i64, 1], [1, 2]]));
    folder.save("lengths.npy", &random(0, [2, 1]).exp());
    let graph = |kind| format!("data.edges=edges.npy model.layers={{kind='{kind}',outputs=1}}");
    let cases = [
        ("kipf", "data.edge_features=lengths.npy", "no layer reads `edge_features`"),
        ("graph_attention", "data.edge_weights=lengths.npy", "no layer reads `edge_weights`"),
        ("kipf", "data.memory_gb=1", "`data.memory_gb`"),
        ("kipf", "data.inputs.spacing=1", "a spacing"),
    ];
    for (kind, setting, cause) in cases {
        refuses(&folder, &format!("{} {setting}", graph(kind)), cause);
    }
    folder.train("run", &format!("{} data.inputs.name=atoms", graph("kipf")));
    assert_eq!(folder.model("run").inputs()[0].name(), "atoms");
    let line = format!("predict {MODEL} x.npy edges.npy --batch-size 2 -o found.npy");
    folder.refuses(&line, &["--batch-size"]);
}

#[test]
fn flags_that_cannot_act_are_refused() {
    let folder = trained();
    folder.save("x.npy", &folder.array("x.csv"));
    let cases = [
        ("x.csv --columns p,T --columns p", "--columns is given 2 times"),
        ("x.npy --header true", "--header"),
        ("x.csv --array p", "named arrays"),
    ];
    for command in ["predict", "grad"] {
        for (arguments, cause) in cases {
            folder.refuses(&format!("{command} {MODEL} {arguments} -o y.npy"), &[cause]);
        }
    }
}

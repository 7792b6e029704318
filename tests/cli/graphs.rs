//! Jobs on graph data, in each of the ways that files can hold it.

use tritonia::graph::Graph;
use tritonia::{DType, Rng, Tensor};

use crate::folder::{Folder, assert_close, random};

const LAYERS: &str = "model.layers = [
    { kind = 'kipf', outputs = 4, self_loops = true, bias = true, activation = 'tanh' },
    { kind = 'graph_attention', outputs = 2, heads = 2, dropout = 0.1, name = 'attended' },
    { kind = 'graph_operator', outputs = 3, hidden = 2, mean = true, name = 'moved' },
    { kind = 'graph_max', name = 'pooled' },
    { kind = 'duvenaud', from = 'vertices', outputs = 2, widths = [3, 3], max_degree = 3, name = 'print' },
    { kind = 'concat', from = ['pooled', 'print'] },
    { kind = 'linear', outputs = 1 },
]";

const PARTS: [&str; 5] = ["x", "edges", "features", "weights", "sizes"];

/// The test loss of a run must be the mean square of these errors.
#[track_caller]
fn assert_test_loss(folder: &Folder, run: &str, errors: Tensor) {
    let loss = Tensor::scalar(folder.metric(run, "test_loss"), DType::F64);
    assert_close(&errors.square().mean(), &loss, 1e-12);
}

/// Five graphs: with files of their own, such as `x3.npy`, and joined, as in `all-x.npy`.
pub fn molecules() -> Folder {
    let (folder, mut rng, mut graphs) = (Folder::new(), Rng::new(0), Vec::new());
    for (number, vertices) in (0..).zip([3, 6, 2, 5, 4]) {
        let edges = 2 * vertices;
        let ends = rng.integers([2, edges], vertices);
        let parts =
            [random(number, [vertices, 2]), ends, random(9, [edges, 3]), random(8, [edges]).exp()];
        PARTS
            .iter()
            .zip(&parts)
            .for_each(|(name, part)| folder.save(&format!("{name}{number}.npy"), part));
        graphs.push(Graph::from_inputs(&parts).unwrap());
    }
    for (name, part) in PARTS.iter().zip(Graph::join(&graphs).unwrap().inputs()) {
        folder.save(&format!("all-{name}.npy"), &part);
    }
    folder.save("y.npy", &random(7, [5, 1]));
    let job = |[x, edges, features, weights]: [String; 4], sizes| {
        format!(
            "dtype = 'f64'\n{LAYERS}\ntrain = {{ epochs = 3, batch_size = 2 }}\n[data]\n{sizes}
            inputs = {{ file = '{x}', scaling = 'standard' }}\nedges = '{edges}'
            edge_features = {{ file = '{features}', scaling = 'standard' }}
            edge_weights = '{weights}'\ntargets = {{ file = 'y.npy', per = 'graph' }}
            test = {{ inputs = {{}}, targets = {{}}, edges = {{}}, edge_features = {{}}, edge_weights = {{}}, {test} }}",
            test = if str::is_empty(sizes) { "" } else { "graph_sizes = {}" },
        )
    };
    let named = |spell: fn(&str) -> String| [0, 1, 2, 3].map(|part| spell(PARTS[part]));
    folder.write("apart.toml", job(named(|name| format!("{name}*.npy")), ""));
    folder.write(
        "joined.toml",
        job(named(|name| format!("all-{name}.npy")), "graph_sizes = 'all-sizes.npy'"),
    );
    folder
}

#[test]
fn graphs_train_and_predict_alike_from_a_file_each_or_joined() {
    let folder = molecules();
    folder.run("train apart.toml --out apart");
    folder.run("train joined.toml --out joined");
    assert_eq!(folder.history("apart", "loss"), folder.history("joined", "loss"));

    let predict = |files: &str| folder.result(&format!("predict apart/model.safetensors {files}"));
    let all = predict("x*.npy edges*.npy features*.npy weights*.npy");
    assert_test_loss(&folder, "apart", &all - folder.array("y.npy"));
    assert_close(&predict(&PARTS.map(|name| format!("all-{name}.npy")).join(" ")), &all, 1e-12);
    let one = "x1.npy edges1.npy features1.npy weights1.npy";
    assert_close(&predict(one), &all.slice(0, 1..2), 1e-12);
    assert_eq!(folder.result(&format!("grad apart/model.safetensors {one}")).shape(), [6, 2]);

    let job = String::from_utf8(folder.bytes("apart.toml")).unwrap();
    folder.write("more.toml", job.replace(LAYERS, "model.file = 'apart/model.safetensors'"));
    folder.run("train more.toml --out more");
    assert_eq!(folder.metric("more", "steps"), 9.0);
}

#[test]
fn one_graph_is_split_by_masks() {
    let (folder, labels) = (Folder::new(), Tensor::vector(&[0i64, 0, 0, 1, 1, 1]));
    folder.save("x.npy", &Tensor::eye(6, DType::F32));
    folder.save("labels.npy", &labels);
    folder.save("edges.npy", &Tensor::matrix(&[[0i64, 0, 3, 3], [1, 2, 4, 5]]));
    let known = Tensor::vector(&[true, false, false, true, false, false]);
    folder.save("known.npy", &known);
    folder.save("unknown.npy", &!known);
    let job = "data = { inputs = 'x.npy', edges = { file = 'edges.npy', undirected = true }, \
               targets = 'labels.npy', weights = 'known.npy', test = { weights = 'unknown.npy' } }
        model.layers = [{ kind = 'kipf', outputs = 2, self_loops = true }]
        train = { loss = 'cross_entropy', metrics = 'accuracy', epochs = 60 }
        optimiser.learning_rate = 0.1";
    folder.write("job.toml", job);
    folder.run("train job.toml --out run");
    assert_eq!(folder.metric("run", "test_accuracy"), 1.0);
    assert_close(&folder.predict("x.npy edges.npy").arg_max(1), &labels, 0.0);
}

#[test]
fn fields_share_a_mesh_that_is_written_as_pairs_from_one() {
    let (folder, x) = (Folder::new(), random(0, [4, 3, 2]));
    folder.save("x.npy", &x);
    folder.save("y.npy", &random(1, [4, 3, 1]));
    folder.write("mesh.txt", "from to\n2 1\n2 3\n");
    let job = "dtype = 'f64'\nmodel.layers = [{ kind = 'kipf', outputs = 1 }]
        [data]\ninputs = 'x.npy'\ntargets = 'y.npy'\nvalidation = 0.25
        edges = { file = 'mesh.txt', edge_per_row = true, first_vertex = 1, undirected = true }";
    folder.write("job.toml", job);
    folder.run("train job.toml --out run");
    folder.run("predict run/model.safetensors x.npy mesh.txt -o found.npy");
    let model = folder.model("run");
    let last = model.run(&[x.at(0, 3), Tensor::matrix(&[[1i64, 1, 0, 2], [0, 2, 1, 1]])]).unwrap();
    assert_close(&folder.array("found.npy").slice(0, 9..), &last[0], 1e-12);

    let train = "train job.toml --out other --set data.edges";
    folder.refuses(&format!("{train}.first_vertex=0"), &["edge 1 goes from vertex 2 to vertex 3"]);
    folder.write("mesh.txt", "from to\n1 2\n2 3\n3 0\n");
    folder.refuses(&format!("{train}.edge_per_row=false"), &["[3, 2]", "edge_per_row"]);
    folder.refuses(
        "predict run/model.safetensors x.npy mesh.txt -o found.npy",
        &["mesh.txt", "edge 2"],
    );
}

#[test]
fn mistakes_in_graph_jobs_are_named() {
    let folder = molecules();
    let train = "train apart.toml --out run";
    folder.refuses(
        &format!("{train} --set data.targets.per=vertex"),
        &["graph 0", "per = \"graph\""],
    );
    folder
        .refuses(&format!("{train} --set data.edges=edges[01].npy"), &["5 graphs", "edges for 2"]);
    folder.save("weights3.npy", &-folder.array("weights3.npy"));
    folder.refuses(train, &["sample 3", "vertex", "negative"]);

    Folder::with_regression()
        .refuses_settings("model.layers=['graph_sum']", &["needs `data.edges`"]);
}

#[test]
fn weights_choose_among_whole_graphs() {
    let folder = molecules();
    folder.save("w.npy", &Tensor::vector(&[0.0, 0.0, 1.0, 0.0, 0.0]));
    folder.run("train joined.toml --out run --set data.test.weights=w.npy");
    let inputs = PARTS[..4].iter().map(|name| format!("{name}2.npy")).collect::<Vec<_>>().join(" ");
    assert_test_loss(
        &folder,
        "run",
        folder.predict(&inputs) - folder.array("y.npy").slice(0, 2..3),
    );
}

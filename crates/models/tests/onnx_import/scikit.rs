//! The operators of `ai.onnx.ml`, put together as skl2onnx does.

use tritonia::{Result, Tensor, grad};

use crate::support::*;

fn ml(text: &str) -> Message {
    node(text).bytes(7, "ai.onnx.ml")
}

fn run(graph: Graph, outputs: &str, rows: &[[f64; 2]]) -> Result<Vec<Tensor>> {
    graph.load_at(20, outputs)?.run(&[Tensor::matrix(rows)])
}

#[test]
fn a_scaler_before_a_network_predicts_and_stays_fixed() -> Result<()> {
    let scaler = ml("s = Scaler x").floats("offset", &[1.0, 2.0]).floats("scale", &[0.5, 4.0]);
    let graph = with_x("batch 2").doubles("w", &[2, 1], &[1.0, 10.0]).doubles("b", &[1, 1], &[3.0]);
    let program = graph.node(scaler).nodes("p = MatMul s w; y = Add p b").load()?;
    let (x, y) = (Tensor::matrix(&[[3.0, 1.0]]), |x: &Tensor| program.run(std::slice::from_ref(x)));
    assert_holds(&y(&x)?[0], &[1, 1], &[-36.0]);
    assert_holds(&grad(&x, |x| Ok(y(x)?[0].sum()))?, &[1, 2], &[0.5, 40.0]);
    assert_eq!(tritonia::nn::Module::parameter_count(&program), 3);
    Ok(())
}

#[test]
fn a_classifier_gives_labels_and_a_table_of_probabilities() -> Result<()> {
    let linear = ml("label p = LinearClassifier x").ints("classlabels_ints", &[4, 7]);
    let linear =
        linear.floats("coefficients", &[-1.0, 0.0, 1.0, 0.0]).floats("intercepts", &[1.0, -1.0]);
    let graph =
        with_x("batch 2").node(linear.text("post_transform", "LOGISTIC")).node(ml("y = ZipMap p"));
    let y = run(graph, "label y", &[[1.0, 5.0], [1.0 + 3f64.ln(), 5.0]])?;
    assert_holds(&y[0], &[2], &[4.0, 7.0]);
    assert_holds(&y[1], &[2, 2], &[0.5, 0.5, 0.25, 0.75]);
    Ok(())
}

#[test]
fn a_class_with_a_name_is_labelled_by_its_position() -> Result<()> {
    let graph = with_x("batch 2").stored(header("classes", 8, &[2]).each(6, ["solid", "liquid"]));
    let graph = graph.node(node("best = ArgMax x").int("axis", 1));
    let graph = graph.node(ml("y = ArrayFeatureExtractor classes best"));
    assert_holds(&run(graph, "y", &[[0.0, 1.0], [3.0, 2.0]])?[0], &[1, 2], &[1.0, 0.0]);
    Ok(())
}

#[test]
fn features_are_imputed_scaled_and_encoded() -> Result<()> {
    let imputer = ml("i = Imputer x").floats("imputed_value_floats", &[3.0, 9.0]);
    let graph = with_x("batch 2").node(imputer.float("replaced_value_float", f32::NAN));
    let graph = graph.node(ml("n = Normalizer i").text("norm", "L2")).integers("first", &[1], &[0]);
    let graph = graph.node(ml("b = Binarizer i").float("threshold", 3.0));
    let graph = graph.node(ml("c = ArrayFeatureExtractor i first"));
    let graph = graph.node(ml("h = OneHotEncoder c").ints("cats_int64s", &[0, 3]).int("zeros", 0));
    let graph = graph
        .node(ml("l = LabelEncoder c").floats("keys_floats", &[3.0]).ints("values_int64s", &[8]));
    let graph = graph.node(ml("v = FeatureVectorizer n b l").ints("inputdimensions", &[2, 2, 1]));
    let y = run(graph.clone(), "v h", &[[f64::NAN, 4.0], [0.0, 0.0]])?;
    assert_holds(&y[0], &[2, 5], &[0.6, 0.8, 0.0, 1.0, 8.0, 0.0, 0.0, 0.0, 0.0, -1.0]);
    assert_holds(&y[1], &[2, 1, 2], &[0.0, 1.0, 1.0, 0.0]);
    assert_says(run(graph, "h", &[[5.0, 0.0]]), &["5 is not a category"]);
    Ok(())
}

#[test]
fn nan_is_in_no_category() -> Result<()> {
    for integer in [6, INT64] {
        let graph = with_x("batch 2").node(node("c = Cast x").int("to", integer));
        let graph = graph.node(ml("h = OneHotEncoder c").ints("cats_int64s", &[0, 1]));
        assert_holds(&run(graph, "h", &[[f64::NAN, 0.0]])?[0], &[1, 2, 2], &[0.0, 0.0, 1.0, 0.0]);
    }
    Ok(())
}

#[test]
fn support_vectors_regress_and_vote() -> Result<()> {
    let machine = |text| {
        let machine = ml(text).text("kernel_type", "RBF").floats("kernel_params", &[0.5, 0.0, 3.0]);
        let machine = machine.floats("support_vectors", &[0.0, 0.0, 2.0, 0.0]);
        machine.floats("coefficients", &[1.0, -1.0]).floats("rho", &[0.25])
    };
    let classifier = machine("label s = SVMClassifier x").ints("vectors_per_class", &[1, 1]);
    let graph = with_x("batch 2").node(machine("y = SVMRegressor x").int("n_supports", 2));
    let graph = graph.node(classifier.ints("classlabels_ints", &[5, 6]));
    let y = run(graph, "y label", &[[0.0, 0.0], [2.0, 0.0]])?;
    let gap = 1.0 - (-2f64).exp();
    assert_holds(&y[0], &[2, 1], &[0.25 + gap, 0.25 - gap]);
    assert_holds(&y[1], &[2], &[5.0, 6.0]);
    Ok(())
}

/// `x₀ ≤ 1` gives 10, and NaN too. Otherwise `x₁ < 2` gives 20, and the rest goes to node `last`.
fn tree(last: i64) -> Graph {
    let modes = ["BRANCH_LEQ", "LEAF", "BRANCH_LT", "LEAF", "LEAF"];
    let tree = (ml("y = TreeEnsembleRegressor x").floats("base_values", &[0.5]))
        .attribute("nodes_modes", 8, Message::default().each(9, modes))
        .ints("nodes_treeids", &[0; 5])
        .ints("nodes_nodeids", &[0, 1, 2, 3, 4])
        .ints("nodes_featureids", &[0, 0, 1, 0, 0])
        .floats("nodes_values", &[1.0, 0.0, 2.0, 0.0, 0.0])
        .ints("nodes_truenodeids", &[1, 0, 3, 0, 0])
        .ints("nodes_falsenodeids", &[2, 0, last, 0, 0])
        .ints("nodes_missing_value_tracks_true", &[1, 0, 0, 0, 0])
        .ints("target_treeids", &[0; 3])
        .ints("target_nodeids", &[1, 3, 4])
        .ints("target_ids", &[0; 3])
        .floats("target_weights", &[10.0, 20.0, 30.0]);
    with_x("batch 2").node(tree)
}

#[test]
fn trees_decide_ties_and_missing_values_and_may_not_loop() -> Result<()> {
    let rows = [[1.0, 0.0], [f64::NAN, 0.0], [2.0, 1.0], [2.0, 2.0], [2.0, f64::NAN]];
    assert_holds(&run(tree(4), "y", &rows)?[0], &[5, 1], &[10.5, 10.5, 20.5, 30.5, 30.5]);
    assert_says(run(tree(0), "y", &rows), &["do not form trees"]);
    assert_says(run(tree(9), "y", &rows), &["tree 0 has no node 9"]);
    Ok(())
}

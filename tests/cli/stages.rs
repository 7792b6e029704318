//! Jobs whose optimiser has stages or a line search.

use crate::folder::{Folder, JOB};

const STAGES: &str = r#"
[[optimiser]]
learning_rate = 0.01
schedule = "cosine"
epochs = 2
[[optimiser]]
kind = "broyden"
epochs = 150
"#;

fn with_stages() -> Folder {
    let folder = Folder::with_regression();
    let (start, _) = JOB.split_once("[optimiser]").unwrap();
    folder.write("job.toml", start.replace("epochs = 3\n", "") + STAGES);
    folder
}

#[test]
fn stages_follow_each_other_and_can_be_lengthened() {
    let folder = with_stages();
    folder.run("train job.toml --out whole");
    assert_eq!(folder.history("whole", "step")[..4], [5.0, 10.0, 11.0, 12.0]);
    assert!(folder.history("whole", "learning_rate")[1] < 5e-4);
    assert!(folder.metric("whole", "loss") < 1e-6 && folder.metric("whole", "steps") == 160.0);
    folder.run("train job.toml --out run --set optimiser.1.epochs=40");
    folder.run("train job.toml --out run --resume --threads 2");
    assert!(folder.bytes("run/model.safetensors") == folder.bytes("whole/model.safetensors"));
}

#[test]
fn a_line_search_says_why_it_stopped() {
    let folder = Folder::with_regression();
    let linear = r#"--set model.layers={kind="linear",outputs=1}"#;
    folder.run(&format!(
        "train job.toml --out run --set optimiser=lbfgs --set train.epochs=500 {linear}"
    ));
    assert!(folder.metric("run", "loss") < 1e-25);
    assert!(
        folder.metrics("run")["ending"] == "stalled" && folder.metrics("run")["stall"].is_string()
    );

    folder.write(
        "design.toml",
        r#"model.file = "run/model.safetensors"
        optimiser = [{ kind = "adam", steps = 3 }, { kind = "lbfgs", steps = 50 }]
        inverse_design = { start = [0, 0, 0], target = [6] }"#,
    );
    folder.run("train design.toml --out design");
    assert!(folder.metric("design", "loss") < 1e-20);
}

#[test]
fn mistakes_in_stages_are_named() {
    let folder = with_stages();
    for (setting, parts) in [
        ("train.epochs=5", &["`optimiser.0.epochs`", "both given"][..]),
        ("optimiser.1=lbfgs", &["`optimiser.1.epochs` is missing"]),
        (r#"optimiser.1={kind="bfgs",steps=3}"#, &["`optimiser.1.steps`", "epochs"]),
        ("optimiser.1.learning_rate=1", &["cannot be used with a line search"]),
        ("optimiser=[]", &["at least one stage"]),
        ("model.layers.0.outputs=3000", &["line 18", "15001", "`lbfgs`"]),
    ] {
        folder.refuses(&format!("train job.toml --dry-run --set {setting}"), parts);
    }
}
